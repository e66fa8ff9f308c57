"""A batch survives failed rows and kills, and `rerun` makes only what is missing."""

import dataclasses
import json
import random
import shutil
import signal
from pathlib import Path

import pytest
from command_line import until
from helpers import dry
from msgspec.structs import replace
from PIL import Image

from launcher import api
from launcher.core.errors import RunError
from launcher.runs.batches.index import entries, tally, tidy
from launcher.runs.batches.sources import keep_to_its_sources

FLUX = ("model=flux", "platform=cpu", "platform.memory_gib=999")


def files(folder):
    paths = [*Path(folder).glob("outputs/*"), *Path(folder).glob(".*.tmp"), Path(folder, "index.jsonl")]
    return {path.name: path.read_bytes() for path in paths}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("outputs/[!.]*")}


@pytest.fixture
def batch(cli, stand_in, monkeypatch):
    def words(*prompts):
        lines = [f"{prompt},{10 * n},{'狐 x' * (n == 1)}" for n, prompt in enumerate(prompts)]
        (cli.folder / "rows.csv").write_text("\n".join(["prompt,seed,name", *lines]), "utf-8")
        return (
            *FLUX,
            stand_in,
            "+env.FAULT=rows",
            f"+env.JOURNAL={cli.folder}/journal",
            "--prompt-file=rows.csv",
        )

    def made():
        """The items that the engine has begun since the last call."""
        lines = (cli.folder / "journal").read_text().splitlines()
        (cli.folder / "journal").write_text("")
        return [int(line.split()[1]) for line in lines if line.startswith("item")]

    words.made = made
    return words


def test_failed_rows_lose_no_other_and_are_tried_again(cli, batch):
    (run,) = cli.runs(*batch("a", "fails", "crashes", "b"), "image.count=2", status=1)
    folder = Path(run["dir"])
    assert [Path(path).name for path in run["outputs"]] == [
        "0000-0.png",
        "0000-1.png",
        "0003-0.png",
        "0003-1.png",
    ]
    assert run["metrics"]["failed_prompts"] == [1, 2] and batch.made() == list(range(8))
    assert "row 3: it fails" in run["error"] and "row 4: it crashes" in run["error"]
    (cli.folder / "rows.csv").unlink()
    (folder / "outputs/0003-0.png").unlink()
    (folder / "mended").touch()
    (again,) = cli.runs("rerun", folder)
    assert again["dir"] == run["dir"] and batch.made() == [2, 3, 4, 5, 6]
    listed = list(entries(folder))
    assert [str(folder / one["file"]) for one in listed] == again["outputs"]
    assert [one["seed"] for one in listed] == [0, 1, 10, 11, 20, 21, 30, 31]
    assert listed[3].items() >= {"file": "outputs/狐 x-1.png", "row": 3, "prompt": "fails"}.items()
    assert api.rerun(folder, dry_run=True).status == "planned"


def test_a_batch_is_not_finished_from_another_input(cli, batch):
    Image.new("RGB", (8, 8)).save(picture := cli.folder / "in.png")
    (run,) = cli.runs(*batch("a", "fails"), "--media", picture, status=1)
    assert run["diagnosis"] == [] and batch.made() == [0, 1]
    Path(run["dir"], "mended").touch()
    first = picture.read_bytes()
    Image.new("RGB", (8, 8), "red").save(picture)
    (again,) = cli.runs("rerun", run["dir"], status=1)
    assert "in.png has changed" in again["error"] and batch.made() == []
    picture.write_bytes(first)
    cli.runs("rerun", run["dir"])
    assert batch.made() == [1]


def test_every_weight_file_counts_as_a_source(tmp_path):
    files = [tmp_path / name for name in ("m/transformer/a.safetensors", "style.safetensors", "t.gguf")]
    files[0].parent.mkdir(parents=True)
    for file in files:
        file.write_bytes(b"a" * 2**20)
    launch = dry("model=flux platform=cpu").launch
    model = replace(
        launch.spec.model, path=str(tmp_path / "m"), lora=(str(files[1]),), transformer=str(files[2])
    )
    launch = dataclasses.replace(launch, spec=replace(launch.spec, model=model))
    for file in files:
        keep_to_its_sources(launch, tmp_path, has_outputs=False)
        file.write_bytes(b"a" * 2**19 + b"b" * 2**19)
        with pytest.raises(RunError, match=f"{file.name} has changed"):
            keep_to_its_sources(launch, tmp_path, has_outputs=True)


def test_a_rows_lost_media_does_not_hold_up_the_rest(cli, batch):
    words = batch("a")
    Image.new("RGB", (8, 8)).save(cli.folder / "in.png")
    (cli.folder / "rows.csv").write_text("prompt,media\na,in.png\nfails,\n")
    (run,) = cli.runs(*words, status=1)
    (cli.folder / "in.png").unlink()
    Path(run["dir"], "mended").touch()
    (again,) = cli.runs("rerun", run["dir"])
    assert len(again["outputs"]) == 2
    assert any("row 2 cannot be made" in one["message"] for one in again["findings"])


def test_an_engine_that_every_row_takes_down_is_given_up(cli, batch):
    (run,) = cli.runs(*batch(*["crashes"] * 9), status=1)
    assert batch.made() == [0, 1, 2] and "exited with status 1" in run["error"]


def test_a_batch_that_is_killed_again_and_again_ends_like_an_unbroken_one(cli, batch):
    words, chance = batch(*map(str, range(30))), random.Random(1)
    (unbroken,) = cli.runs(*words, "--output=unbroken")
    cli.env["SECONDS_AN_ITEM"] = "0.03"
    launcher, finished = cli.start(*words), {}
    folder = until(lambda: next(cli.folder.glob("runs/*/run.json"), None)).parent
    for victim, number in (
        ("launcher", signal.SIGKILL),
        ("worker", signal.SIGKILL),
        ("launcher", signal.SIGINT),
    ):
        goal = len(finished) + chance.randint(1, 4)
        until(lambda goal=goal: len(stamps(folder)) >= goal)
        if launcher.poll() is None:  # on a busy machine it may be done already
            (launcher if victim == "launcher" else cli.process_named("worker.py")).send_signal(number)
        if not launcher.wait():
            break
        assert stamps(folder).items() >= finished.items()
        finished, launcher = stamps(folder), cli.start("rerun", folder)
    assert launcher.wait() == 0, cli.said()
    assert files(folder) == files(unbroken["dir"]) and stamps(folder).items() >= finished.items()


@pytest.mark.parametrize("kept", [0, 0.4, 1])
def test_a_kill_between_a_file_and_its_entry(cli, batch, kept):
    """Also before the first entry, in the middle of one, and after the last."""
    (run,) = cli.runs(*batch("a", "b", "c"))
    folder = Path(run["dir"])
    whole, before, record = files(folder), stamps(folder), cli.record()
    (folder / "run.json").write_text(json.dumps(record | {"status": "running", "outputs": []}))
    (folder / "index.jsonl").write_bytes(whole["index.jsonl"][: int(kept * len(whole["index.jsonl"]))])
    for draft in ("outputs/.0002.png.tmp", ".run.json.7.tmp"):
        (folder / draft).touch()
    batch.made()
    assert api.rerun(folder).outputs == run["outputs"]
    assert files(folder) == whole and stamps(folder) == before
    assert batch.made() == {0: [0, 1, 2], 0.4: [1, 2], 1: []}[kept]


def test_a_sweep_finishes_its_points_and_a_run_that_succeeded_is_repeated(cli, batch):
    runs = cli.runs("-m", *batch("a", "fails", "b"), "image.steps=2,3", status=1)
    assert [(run["status"], len(run["outputs"])) for run in runs] == [("failed", 2)] * 2
    (cli.folder / "rows.csv").unlink()
    for run in runs:
        Path(run["dir"], "mended").touch()
    Path(runs[1]["dir"], "rows.jsonl").unlink()  # as if it had never started
    batch.made()
    sweep = api.rerun(Path(runs[0]["dir"]).parent)
    assert [len(run.outputs) for run in sweep.runs] == [3, 3] and batch.made() == [1, 1]
    shutil.move(runs[1]["dir"], moved := cli.folder / "runs/moved")
    assert api.rerun(moved).folder != moved and batch.made() == [0, 1, 2]


def test_a_served_models_batch_is_finished_too(cli, stand_in):
    (cli.folder / "rows.jsonl").write_text('{"prompt": "a", "name": "first", "seed": 5}\n{"prompt": "b"}')
    (run,) = cli.runs("model=smollm2", "platform=cpu", stand_in, "--prompt-file=rows.jsonl")
    folder = Path(run["dir"])
    assert [(one["file"], one["seed"]) for one in entries(folder)] == [
        ("outputs/first.txt", 5),
        ("outputs/0001.txt", 0),
    ]
    whole = files(folder)
    (folder / "run.json").write_text(json.dumps(cli.record() | {"status": "running"}))
    (folder / "outputs/first.txt").unlink()
    (folder / "outputs/0001.txt").write_text("kept")
    assert cli.runs("rerun", folder)[0]["outputs"] == run["outputs"]
    assert files(folder) == whole | {"0001.txt": b"kept"}


def test_a_video_counts_only_with_all_its_frames(tmp_path):
    (tmp_path / "outputs").mkdir()
    lines = []
    for prompt, frame in ((0, 0), (1, 0), (1, 1), (2, 0), (0, 0), (0, 1)):
        (tmp_path / (file := f"outputs/{prompt}-{frame}.png")).write_text("x")
        lines.append(json.dumps({"file": file, "prompt_number": prompt, "frame": frame, "files": 2}) + "\n")
    (tmp_path / "index.jsonl").write_text("".join(lines))
    tidy(tmp_path)
    assert [one["file"][8:11] for one in entries(tmp_path)] == ["0-0", "0-1", "1-0", "1-1"]
    assert tally(tmp_path, 1).done == [(0, 2)]
