"""`engine.offload` and `engine.vae_tiling`, on any engine that runs pipelines."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error
from launcher.core.launch import Launch
from launcher.rules.base import Topic

rule = Topic(topic="memory", kind="own")


@rule("offload-mode")
def offload_mode(launch: Launch) -> Iterator[Report]:
    """Not every engine has every way to offload. docs/small-cards.md lists them."""
    traits, mode = launch.backend.pipeline, launch.spec.engine.offload
    if traits and launch.recipe.output == "image" and mode not in ("none", *traits.offloads):
        engines: list[Changes] = [{"backend": route.backend} for route in launch.recipe.routes]
        yield error(
            f"{launch.backend} has no engine.offload={mode}",
            f"Use another backend, or one of: {', '.join(traits.offloads)}.",
            *(engine for engine in engines if engine["backend"] != launch.backend.name),
            *({"engine.offload": other} for other in traits.offloads),
        )


@rule("tiling-without-vae")
def tiling_without_vae(launch: Launch) -> Iterator[Report]:
    """A pipeline that works on pixels, or has another kind of decoder, has no VAE to work in tiles."""
    index = launch.model.index  # only a part of it, where the files are not at hand
    if launch.spec.engine.vae_tiling and "scheduler" in index and "vae" not in index:
        yield error(
            "engine.vae_tiling would have no effect: the pipeline has no VAE",
            "Leave it out.",
            {"engine.vae_tiling": False},
        )
