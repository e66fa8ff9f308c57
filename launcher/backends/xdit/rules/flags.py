"""xDiT's flags: what its parser lets through, and its start-up then refuses."""

from collections.abc import Iterator
from difflib import get_close_matches

from launcher.backends.xdit.models import runner_of
from launcher.backends.xdit.scripts import (
    error_if,
    is_example,
    is_ours,
    is_released,
    is_runner,
    sequence_ranks,
    splits_model,
)
from launcher.config.aliases import KEY_OF_FLAG
from launcher.core.command import UNKNOWN
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.fields import count, word
from launcher.rules.base import Topic

ARGS = "xfuser config/args.py"
# As launcher/workers/run_xdit.py takes them.
WORKER_FLAGS = (
    "attention-backend",
    "attn-layer-num-for-pp",
    "enable-slicing",
    "enable-tiling",
    "max-sequence-length",
    "num-pipeline-patch",
    "use-resolution-binning",
    "use-torch-compile",
    "warmup-steps",
)
TEXT_TOKENS = 512

rule = Topic(topic="xDiT: flags", kind="mirror", backends=("xdit",))


def _typed(flag: str) -> str:
    return flag if flag.startswith("-") else f"--{flag.replace('-', '_')}"


def _without(flag: str) -> Changes:
    return {f"engine.args.{flag}": None}


@rule("xdit-flag-value", source=f"{ARGS}, core/distributed/attention_backend.py")
def flag_value(launch: Launch) -> Iterator[Report]:
    """The parser takes any number for a degree and any word for an attention backend. Start-up does not."""
    for name, value in launch.args.items():
        if (
            name in KEY_OF_FLAG and name.endswith("-degree") and type(value) is int
        ):  # A good one became a key.
            yield error(f"{_typed(name)} cannot be {value}", "Use 1 to turn the axis off.", _without(name))
    xfuser, backend = launch.versions.known["xfuser"], word(launch.args, "attention-backend")
    if backend and UNKNOWN not in backend and launch.uses("xfuser>=0.5"):
        known = runner_of(xfuser).attention
        if backend.lower() not in known:
            near = get_close_matches(backend.lower()[:80], known)
            yield error_if(
                is_released(launch) and (is_ours(launch) or is_runner(launch) or is_example(launch))
            )(
                f"xfuser {xfuser} has no attention backend {backend[:80]}",
                f"Use one of: {', '.join(name for name in known if not name.startswith('aiter_'))}.",
                *({"engine.args.attention-backend": name} for name in near),
                _without("attention-backend"),
            )


@rule("xdit-worker-flag", kind="own", source="launcher/workers/run_xdit.py")
def worker_flag(launch: Launch) -> Iterator[Report]:
    """Our xDiT worker takes only some of xfuser's flags. Many others belong to the runner alone."""
    if not is_ours(launch):
        return
    allowed = set(WORKER_FLAGS)
    if launch.recipe.xdit and launch.recipe.xdit.fixed_text_length and splits_model(launch):
        allowed.remove("max-sequence-length")
    if unused := [name for name in launch.args if name.replace("_", "-") not in allowed]:
        yield error(
            f"our xDiT worker has no use here for {', '.join(_typed(name)[:80] for name in unused[:8])}",
            f"It takes: {', '.join(map(_typed, sorted(allowed - {'use-resolution-binning'})))}.",
            {f"engine.args.{name}": None for name in unused},
        )


@rule(
    "xdit-text-split",
    versions="xfuser>=0.4.5",
    source="xfuser model_executor/models/transformers/",
)
def text_split(launch: Launch) -> Iterator[Report]:
    """Where Ulysses x ring does not divide the text tokens that it splits, every rank keeps the whole text.

    Attention then counts the text once for each rank, and the picture differs from one process's.
    """
    ranks, tokens = sequence_ranks(launch), count(launch.args, "max-sequence-length") or TEXT_TOKENS
    splits_text = launch.recipe.xdit and launch.recipe.xdit.splits_text
    if splits_text and launch.parallel.pipefusion == 1 and tokens % ranks:
        yield (error if is_ours(launch) else warning)(
            f"Ulysses x ring = {ranks} does not divide {launch.recipe.title}'s text tokens, so xfuser "
            f"counts the text {ranks} times and paints another picture",
            "Use a text length that it divides.",
            {"engine.args.max-sequence-length": max(ranks, tokens - tokens % ranks)},
        )
