"""What a worker saves, with a made-up image maker, and a real batch that is killed."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import until
from PIL import Image
from workers.jobs import WORKERS, events_in, request, write_job

pytestmark = pytest.mark.slow
PROMPT = '一只 "red" 狐狸\nin snow'


def paint(row, on_step):
    if row.prompt == "raises":
        raise MemoryError("too large")
    shape = (*[row.frames] * bool(row.frames), row.height, row.width, 3)
    on_step(1, 1)
    return np.full(shape, {"black": 0, "nan": np.nan}.get(row.prompt, (row.seed + 100) / 255))


@pytest.fixture
def work(tmp_path, monkeypatch):
    def worked(prompts, rows=(), **fields):
        from batch.generation import answer_requests
        from job_file import read_job
        from ranks import join

        monkeypatch.chdir(tmp_path)
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        asked = request(prompts, 17, 31, output="outputs", rows="rows.jsonl", **fields)
        write_job(tmp_path, "flux", {}, [asked], model="/models/mine", followed=True)
        answer_requests(job := read_job("job.json"), join(job), paint)
        return [json.loads(line) for line in Path("index.jsonl").read_bytes().splitlines()]

    return worked


@pytest.mark.parametrize("format", ["png", "jpg", "webp"])
def test_a_picture_holds_its_settings(work, format):
    entries = work([PROMPT], [{"prompt": "b", "seed": 40, "width": 8, "name": "狐"}], format=format, count=2)
    assert [one["file"] for one in entries] == [
        f"outputs/{n}.{format}" for n in ("0000-0", "0000-1", "狐-0", "狐-1")
    ]
    assert [(one["seed"], one["width"]) for one in entries] == [(7, 31), (8, 31), (40, 8), (41, 8)]
    for entry in entries:
        with Image.open(entry["file"]) as picture:
            held = picture.info if format == "png" else json.loads(picture.getexif()[270])
            assert picture.format.lower() == format.replace("jpg", "jpeg")
            assert abs(picture.getpixel((3, 3))[0] - entry["seed"] - 100) <= 1
        assert (held["prompt"], int(held["seed"]), held["model"]) == (entry["prompt"], entry["seed"], "mine")


def test_a_video_is_an_mp4_or_its_frames(work):
    import av
    from batch.encoding import encode_video

    (entry,) = work([PROMPT], frames=5, fps=8)
    with av.open(entry["file"]) as video:
        assert json.loads(video.metadata["comment"]).items() >= {"prompt": PROMPT, "seed": 7}.items()
        assert (video.streams[0].codec_context.name, video.streams[0].average_rate) == ("h264", 8)
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert np.shape(frames) == (5, 18, 32, 3) and np.abs(np.array(frames, int) - 107).max() <= 2
    noise = np.random.default_rng(0).integers(256, size=(9, 32, 32, 3), dtype=np.uint8)
    assert len({encode_video(noise, None, entry) for _ in range(3)}) == 1
    assert [one["file"] for one in work(["a"], frames=2, format="png")[1:]] == [
        "outputs/0000-f0000.png",
        "outputs/0000-f0001.png",
    ]


def test_a_jpeg_takes_any_prompt():
    from batch.encoding import encode_picture

    data = encode_picture(np.ones((8, 8, 3), np.uint8), "jpg", {"prompt": "🦊" * 50_000, "seed": 3})
    assert json.loads(Image.open(io.BytesIO(data)).getexif()[270])["seed"] == 3


def test_failed_rows_and_those_that_are_done_are_passed_over(work, capsys):
    entries = work(["a", "raises", "black", "nan", "done", "b"], done=[[4, 5]])
    assert [one["file"] for one in entries] == ["outputs/0000.png", "outputs/0005.png"]
    failed = events_in(capsys.readouterr().out, "row_failed")
    assert [(one["prompt"], one["fatal"]) for one in failed] == [(1, False), (2, False), (3, False)]
    assert failed[0]["reason"] == "MemoryError: too large"


def test_in_a_split_replica_an_unforeseen_error_ends_the_worker(work, monkeypatch, capsys):
    import ranks
    import torch

    monkeypatch.setattr(ranks, "join", lambda job: ranks.Ranks(0, 2, 1, torch.device("cpu")))
    monkeypatch.setattr(ranks.Ranks, "gather", lambda self, value: [value])
    with pytest.raises(MemoryError):
        work(["raises", "a"])
    assert [one["fatal"] for one in events_in(capsys.readouterr().out, "row_failed")] == [True]


def test_the_rows_are_streamed(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"prompt": "a red fox in fresh snow"}\n' * 40_000)
    script = (
        "import tracemalloc; from batch.rows import items; from job_file import Request; tracemalloc.start();"
        f"print(sum(1 for _ in items(Request(output='', prompts=[], rows='{tmp_path}/rows.jsonl'))),"
        "tracemalloc.get_traced_memory()[1])"
    )
    count, peak = map(int, subprocess.check_output([sys.executable, "-c", script], cwd=WORKERS).split())
    assert count == 40_000 and peak < 500_000


def test_replicas_with_unequal_rows_are_killed_and_finished(cli, checkpoints):
    rows = [f"{n} 狐狸,{n},{32 + 32 * (n % 2)},{1 + 9 * (n > 1)}" for n in range(7)]
    (cli.folder / "rows.csv").write_text("\n".join(["prompt,seed,width,steps", *rows]), "utf-8")
    words = ("model=pipeline", f"model.path={checkpoints / 'pixart'}", "platform=cpu", "parallel.dp=2")
    launcher = cli.start(*words, "image.height=32", "--prompt-file=rows.csv")
    until(lambda: any(cli.folder.glob("runs/*/outputs/0001.png")) or launcher.poll() is not None)
    launcher.kill()
    assert launcher.wait() < 0, cli.said()
    (folder,) = cli.folder.glob("runs/*")
    before = {path: path.stat().st_mtime_ns for path in folder.glob("outputs/*.png")}
    (run,) = cli.runs("rerun", folder)
    assert run["outputs"] == [f"{folder}/outputs/{n:04d}.png" for n in range(7)]
    assert sorted(map(str, (folder / "outputs").iterdir())) == run["outputs"]
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in before.items())
    pictures = [Image.open(path) for path in run["outputs"]]
    assert [(one.info["seed"], one.width) for one in pictures] == [
        (str(n), 32 + 32 * (n % 2)) for n in range(7)
    ]
