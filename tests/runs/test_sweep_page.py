"""A sweep's distances and its grid, from points that are laid out on disk."""

import csv
import json
import re
from html.parser import HTMLParser
from itertools import product
from urllib.parse import unquote

import msgspec
import pytest
from PIL import Image

from launcher.core.spec import RunSpec
from launcher.runs.sweep import grid
from launcher.runs.sweep.distances import add_distances
from launcher.runs.sweep.report import write_reports
from launcher.runs.sweep.results import tabulate


def save(path, level):
    picture = Image.new("RGB", (32, 32), (level,) * 3)
    if path.suffix != ".mp4":
        return picture.save(path)
    import av

    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", 8, width=32, height=32)
        for frame in (av.VideoFrame.from_image(picture), av.VideoFrame.from_image(picture), None):
            video.mux(stream.encode(frame))
    return None


def point(folder, settings, prompts, count, suffix):
    """A cache is twice as fast and 5 levels off. Each seed and prompt has a grey of its own."""
    spec = msgspec.to_builtins(RunSpec(prompts=prompts))
    for key, value in settings.items():
        group, name = key.split(".")
        spec[group][name] = value
    cached, failed = spec["engine"]["cache"] != "none", spec["image"]["steps"] == 13
    (folder / "outputs").mkdir(parents=True)
    lines = [
        {"file": f"outputs/a #{n}&{k}{suffix}", "prompt_number": n, "prompt": prompts[n], "variation": k}
        | {"seed": spec["image"]["seed"] + k}
        for n, k in product(range(len(prompts) * (not failed)), range(count))
    ]
    for line in lines:
        save(folder / line["file"], 20 * line["seed"] + 60 * line["prompt_number"] + 5 * cached)
    (folder / "index.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return {
        "overrides": [f"{key}={value}" for key, value in settings.items()],
        "spec": spec,
        "status": "failed" if failed else "succeeded",
        "error": "<unlucky>" if failed else None,
        "findings": [],
        "dir": str(folder),
        "outputs": [str(folder / line["file"]) for line in lines],
        "metrics": {} if failed else {"seconds_per_image": 1.0 if cached else 2.0},
    }


class Page(HTMLParser):
    """The grid's cells by row, each as its text and its links."""

    def __init__(self, folder):
        super().__init__()
        self.text, self.rows = (folder / "report.html").read_text(), []
        (table,) = re.findall(r'<table class="grid">.*?</table>', self.text, re.DOTALL)
        self.feed(table)

    def handle_starttag(self, tag, attributes):
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append({"words": [], "links": []})
        elif tag == "a":
            self.rows[-1][-1]["links"].append(unquote(dict(attributes)["href"]))

    def handle_data(self, data):
        if data.strip():
            self.rows[-1][-1]["words"].append(data.strip())

    def column(self, number, part):
        return [row[number][part] for row in self.rows[1:] if len(row) > 1]

    @property
    def headings(self):
        return [cell["words"][0] for cell in self.rows[0][1:]]


@pytest.fixture
def sweep(tmp_path):
    def run(values, prompts=("a fox",), count=1, suffix=".png"):
        points = [dict(zip(values, one, strict=True)) for one in product(*values.values())]
        entries = [point(tmp_path / f"{n:04d}", one, prompts, count, suffix) for n, one in enumerate(points)]
        add_distances(entries)
        write_reports(tmp_path, entries, tabulate(entries), "launch -m")
        return [entry["metrics"] for entry in entries], Page(tmp_path)

    return run


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".mp4"])
def test_a_lossy_point_is_compared_with_the_exact_one_that_comes_after_it(sweep, tmp_path, suffix):
    values = {"engine.cache": ["dbcache", "none"], "image.seed": [1, 3]}
    metrics, page = sweep(values, ("a fox", "a hen"), count=2, suffix=suffix)
    assert [one["compared_with"] for one in metrics] == [2, 3, 2, 3]
    assert [one["distance"] for one in metrics] == pytest.approx([5, 5, 0, 0], abs=1.5)
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        best = next(csv.DictReader(file))
    assert (best["speed_up"], best["remark"], best["compared_with"]) == ("2.0", "lossy: engine.cache", "2")
    assert page.text.count("data:image/jpeg") == 16 and "no exact point" not in page.text


def test_a_sweep_with_no_exact_point_says_so(sweep):
    metrics, page = sweep({"engine.cache": ["dbcache", "taylorseer"], "parallel.ulysses": [1, 2]})
    assert [one.get("compared_with") for one in metrics] == [None, 0, None, 2]
    assert not any("speed_up" in one for one in metrics) and "The sweep has no exact point" in page.text


def test_other_weights_are_another_request_unless_they_are_quantised(sweep):
    metrics, _ = sweep({"model.transformer": ["q4.gguf", "tuned.safetensors", None]})
    assert [one["compared_with"] for one in metrics] == [2, 1, 2]


def test_two_keys_are_rows_and_columns_that_link_to_the_pictures(sweep, tmp_path):
    _, page = sweep({"image.steps": [4, 13, 20], "image.guidance": [1, 2]})
    assert page.headings == ["image.guidance=1", "image.guidance=2"]
    assert page.column(0, "words") == [["image.steps=4"], ["image.steps=13"], ["image.steps=20"]]
    assert page.column(2, "links") == [["0001/outputs/a #0&0.png"], [], ["0005/outputs/a #0&0.png"]]
    assert page.column(2, "words")[1][:2] == ["failed", "<unlucky>"] and str(tmp_path) not in page.text


def test_with_one_key_the_prompts_are_the_rows(sweep):
    _, page = sweep({"engine.cache": ["none", "dbcache"]}, ("<b>a fox", "a hen"), count=2)
    labels = [[prompt, f"seed\xa0{seed}"] for prompt in ("<b>a fox", "a hen") for seed in (0, 1)]
    assert page.column(0, "words") == labels


def test_a_long_key_goes_down_the_page_with_any_others(sweep):
    _, page = sweep({"image.guidance": [1, 2], "parallel.ulysses": [1, 2], "image.seed": range(9)})
    assert page.headings == ["parallel.ulysses=1", "parallel.ulysses=2"]
    assert page.column(0, "words")[-1] == ["image.guidance=2", "image.seed=8"]


def test_the_page_is_bounded(sweep, monkeypatch):
    monkeypatch.setattr(grid, "MOST_CELLS", 5)
    _, page = sweep({"image.seed": [1, 2]}, count=4)
    assert page.text.count("<img") == 4 and "only the first outputs" in page.text
