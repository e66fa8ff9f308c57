"""--media for the vision and Omni models."""

import json
import wave
from base64 import b64decode
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from launcher import api
from launcher.core.errors import UsageError
from launcher.facts.media import media_type
from launcher.runs.workloads.attachments import with_media

VISION = ("model=qwen2.5-vl-72b", "platform=cuda")


@pytest.fixture
def files(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "图片.dat", "JPEG")
    with wave.open(str(tmp_path / "sound"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(3200))
    with av.open(tmp_path / "clip.MP4", "w", "mp4") as clip:
        stream = clip.add_stream("h264", width=32, height=32)
        frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        clip.mux([*stream.encode(frame), *stream.encode()])
    return {"image": tmp_path / "图片.dat", "audio": tmp_path / "sound", "video": tmp_path / "clip.MP4"}


def test_each_file_goes_whole_under_the_kind_of_its_content(files):
    *parts, text = with_media("what is it?", list(map(str, files.values())))
    assert text == {"type": "text", "text": "what is it?"}
    for part, (kind, path) in zip(parts, files.items(), strict=True):
        head, _, content = part[f"{kind}_url"]["url"].partition(";base64,")
        assert part["type"] == f"{kind}_url" and head.startswith(f"data:{kind}/")
        assert b64decode(content) == path.read_bytes()


@pytest.mark.parametrize(("kept", "reason"), [(0, "no picture"), (4, "cannot be read"), (1500, "truncated")])
def test_a_picture_that_is_cut_short_is_refused(files, kept, reason):
    files["image"].write_bytes(files["image"].read_bytes()[:kept])
    with pytest.raises(UsageError, match=reason):
        media_type(str(files["image"]))


@pytest.mark.parametrize("flag", ["limit-mm-per-prompt.image=1", "language-model-only=true"])
def test_more_pictures_than_a_flag_allows_are_refused_with_a_fix(files, flag):
    words, media = (*VISION, f"+engine.args.{flag}"), [files["image"]] * 2
    (finding,) = (one for one in api.plan(*words, media=media).findings if one.severity == "error")
    assert finding.code == "media-unsupported"
    assert api.plan(*words, *finding.overrides, media=media).status == "planned"


def test_an_omni_model_takes_all_three_kinds(files):
    run = api.plan("model=qwen3-omni", "platform=cuda", media=list(files.values()))
    assert run.spec.workload == "generate" and not [one for one in run.findings if "media" in one.code]


def test_the_server_gets_the_picture_and_the_index_names_it(cli, stand_in, files):
    model = ("model=hf", "model.path=Qwen/Qwen2.5-VL-7B-Instruct", "platform=cpu", stand_in)
    (run,) = cli.runs(*model, "--media", files["image"], "--prompt", "what?", "--ignore", "memory-weights")
    assert Path(run["outputs"][0]).read_text() == "a thing"
    assert "describing image_url" in Path(run["dir"], "log.txt").read_text()
    assert json.loads(Path(run["dir"], "index.jsonl").read_text())["media"] == ["图片.dat"]
