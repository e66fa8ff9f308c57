"""Model families, from conf/tables/recipes.yaml, and the choice of a backend for each."""

import re
from operator import attrgetter
from pathlib import PurePath

from launcher.core.recipe import Route, recipe_for, recipes
from launcher.core.spec import RunSpec

__all__ = ["choose_backend", "family_by_name", "recipe_for"]
DEFAULTS = RunSpec()


def family_by_name(path: str) -> str:
    """The family that a hub id or folder name suggests, else "other"."""
    name = PurePath(path).name
    named = (family for family, one in recipes().items() if one.names and re.search(one.names, name, re.I))
    return next(named, "other")


def _is_set(spec: RunSpec, setting: str) -> bool:
    key, _, value = setting.partition("=")
    read = attrgetter(key)
    return bool(read(spec) == value if value else read(spec) != read(DEFAULTS))


def choose_backend(spec: RunSpec) -> tuple[str, str]:
    """The first backend that runs this launch here, or else the one that comes closest, and why."""
    recipe, platform, axes = recipe_for(spec.model.family), spec.platform.name, set(spec.parallel.used)
    serving = spec.workload in ("serve", "bench")

    def shortfall(route: Route) -> tuple[bool, bool, int, bool]:
        keys = route.lacks_keys + route.lacks_keys_serving * (spec.workload == "serve")
        missing, unmet = axes - set(route.axes), any(_is_set(spec, key) for key in keys)
        return platform not in route.platforms, serving and not route.serves, len(missing), unmet

    def gives_way(route: Route) -> bool:
        return not {*axes, spec.workload}.isdisjoint(route.gives_way)

    if not recipe.routes:
        return "vllm-omni", "it serves the widest range of models"
    best = min(recipe.routes, key=lambda route: (shortfall(route), gives_way(route)))
    wish = f"{'serves' if serving else 'runs'} {recipe.title} on {platform} with {spec.parallel.label}"
    if any(shortfall(best)):
        return best.backend, f"no backend {wish}, and this comes closest"
    passed_over = recipe.routes[: recipe.routes.index(best)]
    able = next((route.backend for route in passed_over if not any(shortfall(route))), None)
    return (
        best.backend,
        f"it {wish}, and comes before backend={able} for that" if able else f"the first that {wish}",
    )
