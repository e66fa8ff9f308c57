"""Under tp, each rank loads only its share, and offloading and quantising leave the one-process picture."""

import copy
import sys

import pytest
from workers.jobs import Outcome, distance, request, run_together, write_job

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]

TP, ULYSSES = {"tp": 2}, {"ulysses": 2}
JOBS = {
    "encoders": ("flux", TP, {}),
    "qwen's encoder": ("qwen-image", TP, {}),
    "mistral": ("flux2", TP, {}),
    "encoder offload": ("flux", TP, {"offload": "encoder"}),
    "fp8 in groups": ("flux", TP, {"offload": "group", "quantization": "fp8"}),
    "int8 in turns": ("qwen-image", TP, {"offload": "model", "quantization": "int8"}),
    "ulysses in groups": ("qwen-image", ULYSSES, {"offload": "group", "quantization": "int8"}),
    "cast": ("wide", TP, {}),
    "cast and offloaded": ("wide", ULYSSES, {"offload": "group"}),
}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Stored in bfloat16, so that a run in float32 has to cast it."""
    import miniatures
    import torch

    described, folder = copy.deepcopy(miniatures.presets()["flux"]), tmp_path_factory.mktemp("wide")
    described["transformer"] |= {"num_layers": 4, "num_single_layers": 4}
    miniatures.assemble(described, torch.bfloat16).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def ran(tmp_path_factory, checkpoints, wide):
    base = tmp_path_factory.mktemp("shares")
    for name, (model, layout, fields) in JOBS.items():
        family, folder = ("flux", wide) if model == "wide" else (model, checkpoints / model)
        short = {"max_sequence_length": 16}
        write_job(base / name, family, layout, [request(["a fox"], 32, 32)], folder, args=short, **fields)
    # Else the allocator keeps what was freed.
    run_together(2, [base / name for name in JOBS], "private_memory", env={"MALLOC_MMAP_THRESHOLD_": "65536"})
    return base


@pytest.mark.parametrize("name", JOBS)
def test_the_picture_is_that_of_one_process(ran, name):
    from dataclasses import replace

    import pipelines
    import torch
    from job_file import read_job
    from PIL import Image
    from weights.loading import load_pipeline, place

    assert Outcome(ran / name).read("error") == []
    job = replace(read_job(ran / name / "job.json"), offload="none")
    alone = load_pipeline(job, mapped=False)
    place(alone, job, torch.device("cpu"))
    pixels = pipelines.generate(alone, job, job.requests[0].row("a fox"), lambda *_: None)
    expected = Image.fromarray((pixels * 255).round().astype("uint8"))
    assert distance(ran / name / "outputs" / "0" / "0000.png", expected) <= 2


def test_an_encoder_is_split_unless_it_is_offloaded(ran):
    assert Outcome(ran / "encoders").read("split") == ["text_encoder_2 transformer"] * 2
    assert Outcome(ran / "qwen's encoder").read("split") == ["text_encoder transformer"] * 2
    assert Outcome(ran / "mistral").read("split") == ["text_encoder transformer"] * 2
    assert Outcome(ran / "encoder offload").read("split") == ["transformer"] * 2


@pytest.mark.parametrize(("name", "share"), [("cast", 0.7), ("cast and offloaded", 0.2)])
def test_no_rank_holds_the_whole_model(ran, wide, name, share):
    whole = 2 * sum(path.stat().st_size for path in wide.glob("transformer/*.safetensors"))
    assert max(map(int, Outcome(ran / name).read("private"))) < share * whole
