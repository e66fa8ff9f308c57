"""The rules refuse beforehand what the workers would refuse once started."""

import pytest
from helpers import codes, dry

from launcher.backends.diffusers.rules import plain_arguments
from launcher.backends.xdit.rules.flags import WORKER_FLAGS
from launcher.core.recipe import recipes
from launcher.facts import calls as known

PRESETS = {one.pipeline for recipe in recipes().values() for one in (recipe, *recipe.checkpoints)} - {None}
OTHERS = "StableDiffusionXLPipeline PixArtSigmaPipeline LTXPipeline HunyuanVideoPipeline SanaVideoPipeline"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("parallel=usp2 engine.offload=model", set()),
        ("+engine.args.max_length=77", {"pipeline-argument"}),
        ("+engine.args.max_sequence_length=513", {"pipeline-argument"}),
        ("+engine.args.max_sequence_length=77", set()),
    ],
)
def test_the_diffusers_workers_limits(overrides, expected):
    assert codes(dry(f"model=flux platform=cuda {overrides}")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*PRESETS, *OTHERS.split()}))
def test_the_table_says_of_a_pipeline_what_the_worker_finds(name):
    import diffusers
    from calls import arguments, siblings, signature

    kind, call = getattr(diffusers, name), known.call_named(name)
    assert list(call.forms) == list(signature.parameters(kind))
    assert call.defaults == {name: signature.default(kind, name) for name in call.defaults}
    assert (call.output, list(call.required)) == (signature.output_of(kind), signature.required(kind))
    assert call.takes_lora == hasattr(kind, "load_lora_weights")
    names = arguments.argument_names(kind)
    assert (call.guidance_argument, call.frames_argument) == (names["guidance"], names["frames"])
    assert list(known.siblings_of(name)) == [
        one for one in siblings.TASKS if siblings.sibling_class(kind, one)
    ]
    assert not {flag.replace("-", "_") for flag in plain_arguments(call)} & arguments.RESERVED


@pytest.mark.slow
def test_the_rules_and_the_worker_fill_the_same_arguments_with_media():
    from calls import media, siblings

    assert (known.PICTURES, known.VIDEOS) == (media.PICTURES, media.VIDEOS)
    assert known.ANIMATE_PICTURES == siblings.ANIMATE_PICTURES


@pytest.mark.slow
def test_the_rule_allows_just_the_xdit_workers_flags():
    from run_xdit import VAE_SWITCHES, WITHOUT_EFFECT, XFUSER_ARGS

    taken = {*XFUSER_ARGS, *VAE_SWITCHES, *WITHOUT_EFFECT, "max_sequence_length"}
    assert {name.replace("-", "_") for name in WORKER_FLAGS} == taken
