"""On a CPU every device is the same, so a tensor in the wrong place shows only on a pretended card."""

from dataclasses import replace

import pytest
from job_file import Lora, Row
from workers.weight_files import BLOCKS, SIDE, gap, job_for, loaded, lora, saved, weights

pytestmark = pytest.mark.slow


def made_on(device, job):
    import pipelines
    from speed.speedups import speed_up
    from weights.loading import place

    pipeline = loaded(job)
    make_image = speed_up(pipeline, replace(job, args={"max_sequence_length": 16}))
    place(pipeline, job, device)
    frames = 5 if pipelines.makes_video(job) else None
    return make_image(Row(prompt="a fox", height=SIDE, width=SIDE, steps=2, frames=frames), lambda *_: None)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("flux", {}),
        ("flux", {"offload": "sequential", "quantization": "int8"}),
        ("flux", {"offload": "group", "cache": "dbcache"}),
        ("qwen-image", {"offload": "encoder", "quantization": "fp8"}),
        ("wan", {"offload": "model"}),
    ],
)
def test_every_tensor_is_on_the_card_when_it_is_used(checkpoints, tmp_path, name, settings):
    from workers.pretend_card import HOST, pretending

    saved(tmp_path / "style.safetensors", lora(weights(checkpoints / name), BLOCKS + r".*to_q"))
    job = job_for(checkpoints / name, Lora(str(tmp_path / "style.safetensors")), **settings)
    with pretending() as card:
        there = made_on(card, job)
    assert gap(there, made_on(HOST, job)) < 0.01


def test_a_block_that_is_not_fetched_is_noticed(checkpoints, monkeypatch):
    from workers.pretend_card import pretending

    monkeypatch.setattr("weights.offload.Guest.arrive", lambda *_: None)
    with pretending() as card, pytest.raises(RuntimeError, match="a tensor of the host's"):
        made_on(card, job_for(checkpoints / "flux", offload="encoder"))
