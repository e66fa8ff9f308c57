"""Which axes the diffusers worker has for a model, by the table that scripts/diffusion_plans.py writes."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.core.tables import TABLES
from launcher.recipes.pictures import call_of, class_of, passes
from launcher.rules.base import Topic

PLAN_FOR = {"tp": "tp", "ulysses": "sequence", "ring": "sequence"}

rule = Topic(topic="diffusers", kind="own", backends=("diffusers",))


@cache
def _table() -> Any:
    return json.loads((TABLES / "diffusers/plans.json").read_bytes())


def lacks(launch: Launch) -> dict[str, str]:
    """Each axis that this launch certainly cannot use, with the reason."""
    reasons = {axis: _why_no_plan(launch, axis) for axis in PLAN_FOR} | {"cfg": _why_no_cfg(launch)}
    return {axis: reason for axis, reason in reasons.items() if reason}


def _why_no_plan(launch: Launch, axis: str) -> str | None:
    shape = launch.diffusion
    if shape is None or (plans := _table()["denoisers"].get(shape.model_class)) is None:
        return None
    if (plan := plans.get(PLAN_FOR[axis])) is None:
        what = "weights" if axis == "tp" else "tokens"
        return (
            f"neither diffusers nor cache-dit has a working plan to split the {what} of {shape.model_class}"
        )
    for key, value in plan["not_with"].items():
        if shape.config.get(key) == value:
            return f"the plan for {shape.model_class} does not hold with {key}={value}"
    key_heads = shape.config.get("num_key_value_heads") or shape.config.get("num_kv_heads")
    if axis == "tp" and isinstance(key_heads, int) and key_heads % launch.parallel.tp:
        return f"tp {launch.parallel.tp} does not divide its {key_heads} key-value heads"
    return None


def _why_no_cfg(launch: Launch) -> str | None:
    spec = launch.spec
    if reason := _table()["no_cfg"].get(name := class_of(spec)):
        return f"{name} {reason}"
    # A row or a client may still ask for guidance.
    if passes(spec) > 1 or spec.prompt_file or spec.workload == "serve":
        return None
    call = call_of(spec)
    switch = "a negative prompt" if call and call.is_distilled else "an image.guidance above 1"
    condition = f"without {switch} " if call and call.scale_argument else ""
    return f"{condition}it makes one pass per step, so there is no second pass to run beside it"


@rule("plan-unchecked", source="conf/tables/diffusers/plans.json")
def plan_unchecked(launch: Launch) -> Iterator[Report]:
    """tp, Ulysses and ring need a plan for the transformer's class, and that plan must be right.

    The worker refuses a class that has none, but only once it has loaded.
    """
    axes = " and ".join(axis for axis in launch.parallel.used if axis in PLAN_FOR)
    name = launch.diffusion.model_class if launch.diffusion else None
    if not axes or (name is None and launch.recipe.pipeline):  # a known family's own class
        return
    plans = _table()["denoisers"].get(name)
    if plans is None:
        what = (
            f"{name} is not a class of the diffusers that was read"
            if name
            else "the model's class is unknown"
        )
        yield warning(
            f"{what}, so it may have no plan for {axes}", "Download the model first, or try --deep."
        )
    elif plans and not plans["compared"] and "tp" in launch.parallel.used:
        yield warning(
            f"the plan for tp on {name} has not been compared with one process", "Try it with --rehearse."
        )


@rule("cfg-degree", source="launcher/workers/splits/guidance.py")
def cfg_degree(launch: Launch) -> Iterator[Report]:
    """cfg shares a step's guided and unguided passes, so it is 1 or 2."""
    if (degree := launch.parallel.cfg) > 2:
        yield error(
            f"there are two passes to share out, not {degree}",
            "Use cfg 2, and give the other ranks to another axis.",
            {"parallel.cfg": 2, "parallel.ulysses": launch.parallel.ulysses * (degree // 2)},
            {"parallel.cfg": 2},
        )
