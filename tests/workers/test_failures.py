"""A failure that can be foreseen ends in one clear line, and leaves no picture."""

import sys

import pytest
from workers.jobs import request, write_job

pytestmark = pytest.mark.slow


@pytest.fixture
def last_line(tmp_path, monkeypatch, capsys):
    def run(family="flux", parallel=None, output="outputs", **fields):
        import reporting
        import run_diffusers

        write_job(tmp_path, family, parallel or {}, [request(["a cat"], 16, 16, output=output)], **fields)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["run_diffusers.py", "job.json"])
        with pytest.raises(SystemExit, match="1"):
            reporting.run_from_command_line(run_diffusers.run)
        assert not list(tmp_path.rglob("*.png"))
        return capsys.readouterr().err.splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"parallel": {"dp": 2}}, "1 processes were started, but dp 2 x"),
        ({"parallel": {"ulyses": 2}}, "cannot read the job"),
        ({"args": {"max_length": 5}}, "max_length cannot be passed to FluxPipeline"),
        ({"args": {"num_images_per_prompt": 2}}, "num_images_per_prompt cannot be passed"),
        ({"model": "."}, "cannot load ."),
        ({"output": "job.json/outputs"}, "cannot write job.json/outputs/0000.png"),
    ],
)
def test_a_bad_job_is_named(last_line, fields, words):
    assert words in last_line(**fields)


def test_a_missing_device_is_named(last_line, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "999")
    assert "local rank 999 has no device" in last_line(platform="cuda")


@pytest.mark.parametrize(("bias", "words"), [(float("nan"), "holds NaN"), (-100.0, "entirely black")])
def test_an_empty_picture_is_a_failure(last_line, tmp_path, bias, words):
    import miniatures

    pipeline = miniatures.build("flux", heads=2)
    pipeline.vae.decoder.conv_out.bias.data.fill_(bias)
    pipeline.save_pretrained(tmp_path / "damaged")
    assert words in last_line(model="damaged")
