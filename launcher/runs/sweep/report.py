"""A sweep's results as JSON, CSV and one self-contained page."""

import csv
import io
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from PIL import Image

from launcher.core.files import write_atomically
from launcher.runs.metrics import HEADINGS
from launcher.runs.records import FORMAT, write_json
from launcher.runs.run import Record
from launcher.runs.sweep.results import RANKED_BY, Results, pictures_of, request_key

REPORT_FILES = ("results.json", "results.csv", "report.html")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
THUMBNAIL = (320, 320)
MOST_PICTURES, MOST_BARS, LONGEST_ANSWER = 400, 60, 2000


def write_reports(folder: Path, entries: list[Record], results: Results, command: str) -> None:
    as_json, as_csv, as_page = (folder / name for name in REPORT_FILES)
    write_json(as_json, {"format": FORMAT, "runs": entries})
    write_atomically(as_csv, csv_text(results))
    write_atomically(as_page, page(results, command))


def csv_text(results: Results) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["point", *results.keys, "status", *results.measures, "remark", "prompt", "dir"])
    for row in results.rows:
        cells = [*results.cells(row), "\n".join(row.entry["spec"]["prompts"]), row.entry["dir"]]
        writer.writerow(map(_never_a_formula, cells))
    return "\ufeff" + text.getvalue()  # without the mark, Excel garbles Chinese


def _never_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" \n").startswith(FORMULA_STARTS) else cell


def page(results: Results, command: str) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    measure = results.ranked_by or ""
    timed = [
        row
        for row in results.rows
        if row.entry["status"] == "succeeded" and row.entry["metrics"].get(measure)
    ]
    return templates.get_template("report.html").render(
        command=command,
        results=results,
        heading=HEADINGS.get(measure),
        more_is_better=RANKED_BY.get(measure, True),
        bars=[(row, row.entry["metrics"][measure]) for row in timed[:MOST_BARS]],
        galleries=_galleries(results),
    )


def _galleries(results: Results) -> list[dict[str, Any]]:
    """The outputs for each request, side by side in the order of the points."""
    galleries: dict[str, dict[str, Any]] = {}
    room = MOST_PICTURES
    for row in sorted(results.rows, key=lambda row: row.point):
        spec = row.entry["spec"]
        answers = [
            path for path in map(Path, row.entry["outputs"]) if path.suffix == ".txt" and path.is_file()
        ]
        for path in [*pictures_of(row.entry), *answers][:room]:
            room -= 1
            index, is_picture = int(path.stem), path.suffix == ".png"
            about = {
                "prompt": spec["prompts"][index],
                "image": spec["image"] if is_picture else None,
                "shown": [],
            }
            content = _thumbnail(path) if is_picture else path.read_text("utf-8", "replace")[:LONGEST_ANSWER]
            galleries.setdefault(request_key(row.entry, index), about)["shown"].append((row, content))
    return list(galleries.values())


def _thumbnail(path: Path) -> str:
    small = io.BytesIO()
    try:
        with Image.open(path) as picture:
            picture.thumbnail(THUMBNAIL)
            picture.convert("RGB").save(small, "JPEG", quality=90)
    except OSError:
        return ""
    return b64encode(small.getvalue()).decode()
