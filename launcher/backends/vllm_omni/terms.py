"""What vLLM-Omni implements for each diffusion model, and other terms for its rule tables."""

import re
from pathlib import PurePath
from typing import TypedDict

from launcher.backends.vllm.settings import number, word
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.tables import table

HSDP_EXCLUDES = {
    "tp": "vllm_omni>=0.16.0rc1",
    "dp": "vllm_omni>=0.19",
    "pp": "vllm_omni>=0.28.0rc1",
    "ep": "vllm_omni>=0.28.0rc1",
}
CACHE_BACKENDS = ("none", "cache_dit", "tea_cache", "mag_cache", "sea_cache", "step_cache")


def is_named(launch: Launch, pattern: str) -> bool:
    """For models without a recipe, and only where vLLM-Omni runs its own pipeline for them."""
    own = word(launch, "diffusion-load-format") in ("", "default") and "model-class-name" not in launch.args
    return own and bool(re.match(pattern, PurePath(launch.spec.model.path or "").name, re.IGNORECASE))


def family_lacks(launch: Launch, feature: str) -> bool:
    traits = launch.recipe.omni
    if traits is None or word(launch, "diffusion-load-format") not in ("", "default"):
        return False
    return feature not in traits.features or not launch.uses(traits.features[feature])


def lacks_tea_cache(launch: Launch) -> bool:
    return any(
        is_named(launch, pattern) and not (versions and launch.uses(versions))
        for pattern, versions in table("vllm_omni/tea_cache").items()
    )


def lacks_feature(launch: Launch) -> dict[str, bool]:
    return {feature: family_lacks(launch, feature) for feature in ("ring", "hsdp", "steps")}


def respelt_cache_backend(launch: Launch) -> list[Changes]:
    bare = re.sub(r"\W|_", "", word(launch, "cache-backend").lower())
    return [{"engine.args.cache-backend": name} for name in CACHE_BACKENDS if name.replace("_", "") == bare]


class Hsdp(TypedDict):
    clashing: str
    without_those: list[Changes]
    ranks: int
    sizes: str
    fits: bool


def hsdp(launch: Launch) -> Hsdp:
    """The axes that it excludes, and its sizes against the ranks of the other degrees."""
    clashing = [
        axis
        for axis, versions in HSDP_EXCLUDES.items()
        if axis in launch.parallel.used and launch.uses(versions)
    ]
    shards, copies = number(launch, "hsdp-shard-size") or -1, number(launch, "hsdp-replicate-size") or 1
    ranks = launch.parallel.world * (number(launch, "allgather-degree") or 1)
    return {
        "clashing": " or ".join(clashing),
        "without_those": [{f"parallel.{axis}": False if axis == "ep" else 1 for axis in clashing}],
        "ranks": ranks,
        "sizes": f"{copies} replicas" if shards == -1 else f"{shards} shards x {copies} replicas",
        "fits": ranks % copies == 0 if shards == -1 else shards * copies == ranks,
    }


def excluded_by_full_compile(launch: Launch) -> str:
    others: list[str] = [axis for axis in ("ulysses", "ring") if axis in launch.parallel.used]
    others += ["HSDP"] * bool(launch.args.get("use-hsdp"))
    return " and ".join(others + ["offloading"] * (launch.spec.engine.offload != "none"))


def stated_releases_dropped(launch: Launch) -> list[Changes]:
    names = ("vllm_omni", "vllm", "vllm_ascend")
    return [{f"versions.{name}": None for name in names if getattr(launch.spec.versions, name)}]
