"""Every layout gives the image of stock diffusers in one process, over collectives as strict as HCCL."""

import functools
import math

import pytest
from workers.jobs import Outcome, distance, request, run_together, write_job

pytestmark = pytest.mark.slow

REQUESTS = [
    request(["a cat", "一只猫, 'in' a ${hat}", ""], 64, 64),
    request(["an odd number of tokens"], 112, 144, negative_prompt="blurred", guidance=2.5, seed=11),
    request(["fewer image tokens than ranks"], 16, 16, steps=3),
]
LAYOUTS = {
    "single": {},
    "dp2": {"dp": 2},
    "ring2": {"ring": 2},
    "usp4": {"ulysses": 4},
    "usp2_ring2": {"ulysses": 2, "ring": 2},
    "tp2_dp2": {"tp": 2, "dp": 2},
    "tp2_usp2": {"tp": 2, "ulysses": 2},
    "tp2_ring2": {"tp": 2, "ring": 2},
    "dp2_usp2": {"dp": 2, "ulysses": 2},
}
# Two text tokens and one image token leave two blocks of a ring of four with no key at all.
TWO_TOKENS = {"ring4": {"ring": 4}}
CASES = [(family, layout) for family in ("flux", "qwen-image") for layout in LAYOUTS | TWO_TOKENS]
# These pairs add nothing for a second family, and four ranks are slow on a few cores.
CASES = [one for one in CASES if one[0] == "flux" or one[1] not in ("tp2_dp2", "tp2_ring2", "dp2_usp2")]
CASES += [("sd3", "single"), ("sd3", "dp2")]


def text_limit(layout):
    return 2 if layout in TWO_TOKENS else 255


@pytest.fixture(scope="module")
def outcomes(checkpoints, tmp_path_factory):
    root = tmp_path_factory.mktemp("layouts")
    by_size = {}
    for family, layout in CASES:
        degrees = (LAYOUTS | TWO_TOKENS)[layout]
        folder = write_job(
            root / family / layout,
            family,
            degrees,
            REQUESTS,
            checkpoints / family,
            args={"max_sequence_length": text_limit(layout)},
            offload="model" if layout == "usp2_ring2" else "none",
            warmup=layout == "dp2",
        )
        by_size.setdefault(math.prod(degrees.values()), []).append(folder)
    for processes, folders in by_size.items():
        run_together(processes, folders)
    return lambda family, layout: Outcome(root / family / layout)


@functools.cache
def stock_pictures(checkpoint, max_sequence_length):
    """By request and prompt. This uses nothing of ours."""
    import diffusers
    import torch

    pipeline = diffusers.DiffusionPipeline.from_pretrained(checkpoint)
    guided = {
        "flux": {"guidance_scale": 2.5, "true_cfg_scale": 4.0},
        "qwen-image": {"true_cfg_scale": 2.5},
        "sd3": {"guidance_scale": 2.5},
    }[checkpoint.name]
    return {
        (number, index): pipeline(
            prompt,
            height=one["height"],
            width=one["width"],
            num_inference_steps=one["steps"],
            generator=torch.Generator().manual_seed(one["seed"]),
            max_sequence_length=max_sequence_length,
            **({"negative_prompt": "blurred", **guided} if "negative_prompt" in one else {}),
        ).images[0]
        for number, one in enumerate(REQUESTS)
        for index, prompt in enumerate(one["prompts"])
    }


@pytest.mark.parametrize(("family", "layout"), CASES)
def test_a_layout_gives_the_image_of_stock_diffusers(outcomes, checkpoints, family, layout):
    outcome = outcomes(family, layout)
    assert outcome.read("error") == []
    for (number, index), expected in stock_pictures(checkpoints / family, text_limit(layout)).items():
        assert distance(outcome.folder / f"outputs/{number}/{index:04d}.png", expected) <= 2


@pytest.mark.parametrize("family", ["flux", "qwen-image", "sd3"])
def test_the_prompt_shows_in_the_picture(outcomes, checkpoints, family):
    other_prompt = stock_pictures(checkpoints / family, 255)[0, 1]
    assert distance(outcomes(family, "single").folder / "outputs/0/0000.png", other_prompt) > 10


def test_each_step_picture_and_request_is_reported_once(outcomes):
    outcome = outcomes("flux", "dp2_usp2")
    prompts = [(0, 0), (0, 1), (0, 2), (1, 0), (2, 0)]
    steps = [(event["request"], event["prompt"], event["step"]) for event in outcome.events("step")]
    assert sorted(steps) == [(*one, step + 1) for one in prompts for step in range(REQUESTS[one[0]]["steps"])]
    assert [(event["request"], event["prompt"]) for event in outcome.events("output")] == prompts
    assert all(0 < event["seconds_per_step"] < event["seconds"] for event in outcome.events("output"))
    assert [event["request"] for event in outcome.events("done")] == [0, 1, 2]
    assert len(outcome.events("versions")) == 1


def test_each_picture_size_is_warmed_up_once_when_asked(outcomes):
    def warmups(layout):
        return [event["name"] for event in outcomes("flux", layout).events("phase")].count("warming up")

    assert (warmups("dp2"), warmups("single")) == (3, 0)


@pytest.mark.parametrize(
    ("layout", "collective"),
    [("usp4", "all_to_all_single"), ("ring2", "all_gather_into_tensor"), ("tp2_dp2", "all_reduce")],
)
def test_the_strict_collectives_saw_the_exchange(outcomes, layout, collective):
    assert all(collective in seen.split() for seen in outcomes("flux", layout).read("collectives"))


def test_the_strict_collectives_refuse_a_tensor_that_is_not_contiguous():
    import torch
    from workers.many_jobs import StrictCollectives

    with StrictCollectives(), pytest.raises(RuntimeError, match="must be contiguous"):
        torch.ops._c10d_functional.all_gather_into_tensor(torch.ones(2, 3).T, 2, "0")
