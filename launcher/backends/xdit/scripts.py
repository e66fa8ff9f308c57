"""What the xDiT rules share: which code a launch runs, and so how sure a rule can be."""

from collections.abc import Callable
from pathlib import PurePath

from launcher.backends.xdit.reading import WORKER
from launcher.backends.xdit.starters import RUNNER
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.releases import releases
from launcher.core.tables import table
from launcher.facts.fields import count, items
from launcher.rules.base import divisors


def script_name(launch: Launch) -> str:
    return PurePath(launch.pasted.script or "").name if launch.pasted else WORKER


def is_ours(launch: Launch) -> bool:
    return script_name(launch) == WORKER


def is_runner(launch: Launch) -> bool:
    return script_name(launch) == RUNNER


def is_example(launch: Launch) -> bool:
    return script_name(launch) in table("xfuser/examples")


def uses_pipeline(launch: Launch) -> bool:
    """Whether the model is known to go through one of xfuser's pipelines. Other scripts may not."""
    if is_runner(launch):
        return (
            bool(launch.recipe.xdit and launch.recipe.xdit.runner_uses_pipeline)
            or launch.parallel.pipefusion > 1
        )
    return is_ours(launch) or is_example(launch)


def splits_model(launch: Launch) -> bool:
    """With dp alone, xfuser calls the stock pipeline."""
    return launch.parallel.world > launch.parallel.dp


def sequence_ranks(launch: Launch) -> int:
    return launch.parallel.ulysses * launch.parallel.ring


def error_if(certain: bool) -> Callable[..., Report]:
    return error if certain else warning


def is_released(launch: Launch) -> bool:
    """A build from source may hold more than its number says."""
    return "xfuser" not in launch.versions.custom


def handing_over(launch: Launch, *axes: str) -> list[Changes]:
    """Turn axes off, and give their ranks to another, so that the process count still holds."""
    parallel, freed = launch.parallel, 1
    for axis in axes:
        freed *= getattr(parallel, axis)
    off: Changes = {f"parallel.{axis}": 1 for axis in axes if getattr(parallel, axis) > 1}
    heirs = [axis for axis in ("ulysses", "ring", "pipefusion", "tp", "dp") if axis not in axes]
    return [*(off | {f"parallel.{axis}": getattr(parallel, axis) * freed} for axis in heirs), off]


def handed_over(launch: Launch) -> dict[str, list[Changes]]:
    return {axis: handing_over(launch, axis) for axis in launch.parallel.used}


def newest(launch: Launch) -> dict[str, str]:
    return {package: str(max(releases(package))) for package in ("xfuser", "diffusers")}


def prompt_count(launch: Launch) -> int:
    return len(launch.spec.prompts)


def negative_prompt_count(launch: Launch) -> int:
    return len(items(launch.args, "negative-prompt"))


def shard_options(launch: Launch) -> list[Changes]:
    """Layouts in which --fully_shard_degree divides the ranks."""
    degree, parallel = count(launch.args, "fully-shard-degree") or 1, launch.parallel
    options: list[Changes] = [{"engine.args.fully-shard-degree": n} for n in divisors(parallel.world, degree)]
    if degree % parallel.world:
        return options
    return [{"parallel.ulysses": parallel.ulysses * degree // parallel.world}, *options]
