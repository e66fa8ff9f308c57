"""Edits, video, masks and guidance: each split gives the picture of stock diffusers in one process."""

import functools
import math

import pytest
from workers.jobs import Outcome, distance, request, run_together, write_job

pytestmark = pytest.mark.slow

GUIDED = {"negative_prompt": "blurred, and far too dark", "guidance": 2.5}
VIDEO = {"frames": 5, "format": "png"}
# For each miniature, a row's settings, and what stock diffusers is given for them beyond the usual.
ROWS = {
    "flux": (GUIDED, {"guidance_scale": 2.5, "true_cfg_scale": 4.0}),
    "flux-kontext": ({"media": True}, {"_auto_resize": False, "max_area": 48 * 80}),
    "flux2": ({}, {}),
    "qwen-image": (GUIDED, {"true_cfg_scale": 2.5}),
    "wan": (GUIDED | VIDEO, {"guidance_scale": 2.5, "num_frames": 5}),
    "pixart": (GUIDED, {"guidance_scale": 2.5, "use_resolution_binning": False}),
    "sd3": (GUIDED, {"guidance_scale": 2.5}),
    "sdxl": (GUIDED, {"guidance_scale": 2.5}),
}
OWN_ARGS = ("_auto_resize", "max_area", "use_resolution_binning")
LAYOUTS = {
    "usp2": {"ulysses": 2},
    "ring2": {"ring": 2},
    "tp2": {"tp": 2},
    "cfg2": {"cfg": 2},
    "cfg2_usp2": {"cfg": 2, "ulysses": 2},
    "cfg2_tp2": {"cfg": 2, "tp": 2},
    "cfg2_dp2": {"cfg": 2, "dp": 2},
    "usp2_ring2": {"ulysses": 2, "ring": 2},
}
HEADLINES = [("flux-kontext", "usp2"), ("wan", "usp2"), ("qwen-image", "cfg2_usp2"), ("sd3", "cfg2")]
TWO_CALLS = [("flux", "cfg2"), ("wan", "cfg2_tp2"), ("qwen-image", "cfg2_usp2")]
ONE_BATCH = [("sd3", "cfg2"), ("sdxl", "cfg2"), ("pixart", "cfg2_usp2")]
CASES = sorted({*HEADLINES, *TWO_CALLS, *ONE_BATCH, ("pixart", "usp2_ring2"), ("flux2", "tp2")})
PROMPT, HEIGHT, WIDTH = "an odd number of tokens", 48, 80


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    from PIL import Image

    path = tmp_path_factory.mktemp("media") / "input.png"
    Image.radial_gradient("L").convert("RGB").resize((WIDTH, HEIGHT)).save(path)
    return path


@pytest.fixture(scope="module")
def outcomes(checkpoints, picture, tmp_path_factory):
    root, by_size = tmp_path_factory.mktemp("splits"), {}

    def add(name, layout, variant="", prompts=1, **changes):
        settings, given = ROWS[name]
        settings = settings | changes | {"media": [str(picture)] * ("media" in settings)}
        requests = [request([PROMPT] * prompts, HEIGHT, WIDTH, **settings)]
        args = {key: value for key, value in given.items() if key in OWN_ARGS}
        folder = root / name / (layout + variant)
        write_job(
            folder, "pipeline", LAYOUTS[layout], requests, checkpoints / name, variant == "-cut", args=args
        )
        by_size.setdefault(math.prod(LAYOUTS[layout].values()), []).append(folder)

    for case in CASES:
        add(*case)
    for case in HEADLINES:
        add(*case, "-cut")
    add("flux", "cfg2", "-unguided", negative_prompt=None)
    add("qwen-image", "cfg2_dp2", prompts=3)
    add("sd3", "usp2")
    add("sdxl", "tp2")
    for processes, folders in by_size.items():
        run_together(processes, folders)
    return lambda name, layout: Outcome(root / name / layout)


@functools.cache
def stock(checkpoint, picture, guided=True):
    """Each frame. Nothing of ours takes part in the call."""
    import diffusers
    import processors
    import torch
    from PIL import Image

    processors.make_loadable()
    settings, given = ROWS[checkpoint.name]
    if "media" in settings:
        given = given | {"image": Image.open(picture).copy()}
    if "negative_prompt" in settings and guided:
        given = given | {"negative_prompt": settings["negative_prompt"]}
    (made,) = diffusers.DiffusionPipeline.from_pretrained(checkpoint)(
        prompt=PROMPT,
        height=HEIGHT,
        width=WIDTH,
        num_inference_steps=2,
        generator=torch.Generator().manual_seed(7),
        output_type="pil",
        **given,
    )[0]
    return made if isinstance(made, list) else [made]


def furthest(outcome, expected):
    assert outcome.read("error") == []
    paths = sorted(outcome.folder.glob("outputs/0/*.png"))
    return max(distance(path, frame) for path, frame in zip(paths, expected, strict=True))


@pytest.mark.parametrize(("name", "layout"), CASES)
def test_a_split_gives_the_picture_of_stock_diffusers(outcomes, checkpoints, picture, name, layout):
    assert furthest(outcomes(name, layout), stock(checkpoints / name, picture)) <= 2


@pytest.mark.parametrize(("name", "layout"), HEADLINES)
def test_the_comparison_fails_without_the_exchange(outcomes, checkpoints, picture, name, layout):
    assert furthest(outcomes(name, f"{layout}-cut"), stock(checkpoints / name, picture)) > 10


@pytest.mark.parametrize(("name", "layout"), TWO_CALLS + ONE_BATCH)
def test_under_cfg_a_rank_runs_one_pass_of_one_picture_at_each_step(outcomes, name, layout):
    assert set(outcomes(name, layout).read("passes")) == {"1 1"}


def test_without_cfg_a_rank_runs_both_passes(outcomes):
    assert set(outcomes("wan", "usp2").read("passes")) == {"1 1 1 1"}
    assert set(outcomes("pixart", "usp2_ring2").read("passes")) == {"2 2"}


def test_cfg_takes_a_row_that_has_no_second_pass(outcomes, checkpoints, picture):
    assert (
        furthest(outcomes("flux", "cfg2-unguided"), stock(checkpoints / "flux", picture, guided=False)) <= 2
    )


def test_cfg_stays_within_replicas_that_have_unequal_work(outcomes, checkpoints, picture):
    assert furthest(outcomes("qwen-image", "cfg2_dp2"), stock(checkpoints / "qwen-image", picture) * 3) <= 2


@pytest.mark.parametrize(("name", "layout"), [("sd3", "usp2"), ("sdxl", "tp2")])
def test_every_rank_refuses_an_axis_that_has_no_plan(outcomes, name, layout):
    assert ["there is no plan" in error for error in outcomes(name, layout).read("error")] == [True, True]
