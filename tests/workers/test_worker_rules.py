"""The rules refuse beforehand what the workers would refuse once started."""

import inspect

import pytest
from helpers import codes, dry

from launcher.backends.diffusers.rules import PIPELINE_ARGS
from launcher.backends.xdit.rules.flags import WORKER_FLAGS


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("parallel=tp2 engine.offload=model", {"offload-with-tp"}),
        ("parallel=usp2 engine.offload=model", set()),
        ("+engine.args.max_length=77", {"pipeline-argument"}),
        ("+engine.args.max_sequence_length=513", {"pipeline-argument"}),
        ("+engine.args.max_sequence_length=77", set()),
    ],
)
def test_the_diffusers_workers_limits(overrides, expected):
    assert codes(dry(f"model=flux platform=cuda {overrides}")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("family", PIPELINE_ARGS)
def test_the_rule_allows_just_the_pipelines_plain_arguments(family):
    import families

    taken = inspect.signature(families.pipeline_class(family).__call__).parameters.keys()
    tensors = {
        name for name in taken if any(part in name for part in ("embeds", "latents", "image", "tensor"))
    }
    plain = taken - tensors - families.RESERVED_ARGS - {"self"}
    assert {name.replace("-", "_") for name in PIPELINE_ARGS[family]} == plain


@pytest.mark.slow
def test_the_rule_allows_just_the_xdit_workers_flags():
    from run_xdit import VAE_SWITCHES, WITHOUT_EFFECT, XFUSER_ARGS

    taken = {*XFUSER_ARGS, *VAE_SWITCHES, *WITHOUT_EFFECT, "max_sequence_length"}
    assert {name.replace("-", "_") for name in WORKER_FLAGS} == taken
