"""Model families, from conf/tables/recipes.yaml, and the choice of a backend for each."""

import re
from functools import cache
from pathlib import PurePath
from typing import get_args

import msgspec

from launcher.core.recipe import Recipe
from launcher.core.spec import Family, RunSpec
from launcher.core.tables import table


@cache
def recipe_for(family: str) -> Recipe:
    return msgspec.convert(table("recipes")[family], Recipe)


def family_by_name(path: str) -> Family:
    """The family that a hub id or folder name suggests, else "other"."""
    name = PurePath(path).name
    return next((f for f in get_args(Family) if re.search(recipe_for(f).names, name, re.I)), "other")


def choose_backend(spec: RunSpec) -> tuple[str, str]:
    """The first backend that runs this layout here, or else the one that comes closest, and why."""
    recipe, platform = recipe_for(spec.model.family), spec.platform.name
    serving = spec.workload in ("serve", "bench")

    def shortfall(index: int) -> tuple[bool, bool, int]:
        route = recipe.routes[index]
        missing = set(spec.parallel.used) - set(route.axes)
        return platform not in route.platforms, serving and not route.serves, len(missing)

    if not recipe.routes:
        return "vllm-omni", "it serves the widest range of models"
    best = min(range(len(recipe.routes)), key=shortfall)
    wish = f"{'serves' if serving else 'runs'} {recipe.title} on {platform} with {spec.parallel.label}"
    why = f"no backend {wish}, and this comes closest" if any(shortfall(best)) else f"the first that {wish}"
    return recipe.routes[best].backend, why
