"""A sweep's entries as one ranked table with only the keys that vary."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launcher.runs.metrics import HEADINGS, cause_of, cut_answers
from launcher.runs.run import Record

# The measure to rank by is the first that any point has, and whether more is better.
RANKED_BY = {"tokens_per_second": True, "seconds_per_image": False, "seconds_per_answer": False}
THROUGHPUT = "images_per_minute"
# bfloat16 sums in another order move a picture by a few levels; a wrong split moves it by tens.
SUSPECT_DISTANCE = 8.0


@dataclass(frozen=True)
class Row:
    point: int
    settings: list[str]
    entry: Record

    @property
    def remark(self) -> str:
        entry, metrics = self.entry, self.entry["metrics"]
        refusals = [f["code"] for f in entry["findings"] if f["severity"] == "error"]
        warnings = [f["code"] for f in entry["findings"] if f["severity"] == "warning"]
        parts = [cause_of(entry), ", ".join(dict.fromkeys(refusals or warnings))]
        if (metrics.get("distance") or 0) > SUSPECT_DISTANCE:
            parts.append(f"its picture differs from point {metrics['compared_with']}'s")
        parts += [f"cut short: {numbers}" for numbers in cut_answers(entry).values()]
        if "side_by_side" in metrics:
            parts.append(f"timed side by side with others, on {metrics['side_by_side']}")
        return "; ".join(filter(None, parts))


@dataclass(frozen=True)
class Results:
    keys: list[str]
    measures: list[str]
    ranked_by: str | None
    rows: list[Row]

    @property
    def header(self) -> list[str]:
        return ["point", *self.keys, "status", *(HEADINGS[name] for name in self.measures), "remark"]

    def cells(self, row: Row) -> list[Any]:
        measured = [row.entry["metrics"].get(name) for name in self.measures]
        return [row.point, *row.settings, row.entry["status"], *measured, row.remark]


def tabulate(entries: list[Record]) -> Results:
    given = [dict(word.lstrip("+").partition("=")[::2] for word in entry["overrides"]) for entry in entries]
    every_key = dict.fromkeys(key for settings in given for key in settings)
    keys = [key for key in every_key if len({settings.get(key) for settings in given}) > 1]
    rows = [Row(n, [given[n].get(key, "") for key in keys], entry) for n, entry in enumerate(entries)]
    measures = [name for name in HEADINGS if any(entry["metrics"].get(name) is not None for entry in entries)]
    ranked_by = next((name for name in RANKED_BY if name in measures), None)
    if THROUGHPUT in measures and entries[0]["spec"]["parallel"]["goal"] == "throughput":
        ranked_by = THROUGHPUT

    def rank(row: Row) -> tuple[int, float]:
        value, metrics = row.entry["metrics"].get(ranked_by or ""), row.entry["metrics"]
        if row.entry["status"] != "succeeded" or value is None:
            return 2, 0
        suspect = (metrics.get("distance") or 0) > SUSPECT_DISTANCE
        return int(suspect), -value if RANKED_BY.get(ranked_by or "", True) else value

    return Results(keys, measures, ranked_by, sorted(rows, key=rank))


def pictures_of(entry: Record) -> list[Path]:
    return [path for path in map(Path, entry["outputs"]) if path.suffix == ".png" and path.is_file()]


def request_key(entry: Record, index: int) -> str:
    """Pictures with the same key should look the same, whatever the layout."""
    spec = entry["spec"]
    return json.dumps(
        [
            spec["model"]["path"],
            spec["rehearse"],
            spec["prompts"][index],
            spec["negative_prompt"],
            spec["image"],
        ]
    )


def add_distances(entries: list[Record]) -> None:
    """The mean difference in levels of 255 from the first point's picture for the same request."""
    from PIL import Image, ImageChops, ImageStat

    first: dict[str, tuple[int, Path]] = {}
    for point, entry in enumerate(entries):
        distances = []
        for path in pictures_of(entry) if entry["status"] == "succeeded" else ():
            reference, other = first.setdefault(request_key(entry, int(path.stem)), (point, path))
            try:
                with Image.open(path) as ours, Image.open(other) as theirs:
                    difference = ImageChops.difference(ours.convert("RGB"), theirs.convert("RGB"))
                    level = sum(ImageStat.Stat(difference).mean) / 3 if ours.size == theirs.size else 255.0
            except OSError:  # not a picture at all
                level = 255.0
            distances.append((level, -reference))
        if distances:
            level, reference = max(distances)
            entry["metrics"] |= {"distance": round(level, 3), "compared_with": -reference}
