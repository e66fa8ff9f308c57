"""What a diffusion pipeline needs beside its weights, for the largest picture or video of a launch."""

from dataclasses import replace
from typing import NamedTuple

from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.memory import GIB
from launcher.core.shape import DiffusionShape
from launcher.core.spec import USUAL_SIDE
from launcher.facts.calls import TRUE_SCALE
from launcher.facts.fields import count
from launcher.memory.pipeline_settings import is_tiled, scale_of, traits_of, vae_scale
from launcher.recipes.pictures import call_of, passes, size_of

VAE_GIB_PER_MEGAPIXEL = 2.3
VIDEO_TILE = 256  # pixels along a side. A picture's tile is its VAE's usual size.
TEXT_TOKENS = 512
UNET_WIDTH = 1280
# Tensors of tokens x width: at the peak of a block, and kept from step to step for each pass.
LIVE_TENSORS = {"picture": 30, "video": 20}
CACHED_TENSORS = {"none": 0, "dbcache": 3, "taylorseer": 5}


class Work(NamedTuple):
    height: int
    width: int
    frames: int
    tokens: int  # with the text and the input pictures
    channels: int  # of a token
    passes: int


def work_of(launch: Launch, shape: DiffusionShape) -> Work:
    if launch.spec.prompt_file:
        from launcher.facts.rows import largest

        launch = replace(launch, spec=largest(launch.spec))
    height, width, frames = size_of(launch)
    # An editing model attends to its inputs too, at about a megapixel each. Others only start from them.
    call = call_of(launch.spec)
    edits = (
        frames == 1 and call and call.media and "strength" not in call.forms and "unet" not in shape.denoisers
    )
    inputs = len(launch.spec.media) * shape.tokens(USUAL_SIDE, USUAL_SIDE) if edits else 0
    tokens = shape.tokens(height, width, frames) + inputs + TEXT_TOKENS
    return Work(height, width, frames, tokens, shape.width or UNET_WIDTH, passes(launch.spec))


def denoising_gib(launch: Launch, work: Work) -> float:
    parallel, call = launch.parallel, call_of(launch.spec)
    own_passes = max(1, work.passes / parallel.cfg)
    # Most pipelines for pictures make both passes as one batch.
    batch = own_passes if work.frames == 1 and call and call.scale_argument != TRUE_SCALE else 1
    divided = 0.5 + 0.5 / parallel.tp if traits_of(launch).tp_splits_heads else 1
    live = LIVE_TENSORS["video" if work.frames > 1 else "picture"]
    tensors = live * batch * divided + CACHED_TENSORS[launch.spec.engine.cache] * own_passes
    return (
        work.tokens
        / (parallel.ulysses * parallel.ring)
        * work.channels
        * tensors
        * 2
        * scale_of(launch)
        / GIB
    )


def decoding_gib(launch: Launch, shape: DiffusionShape, flags: Args, work: Work) -> float:
    """A video's VAE takes one latent frame at a time, and holds the frames that it has made."""
    parallel, pixels = launch.parallel, work.height * work.width
    tile = VIDEO_TILE if shape.vae_temporal > 1 else count(shape.vae_config, "sample_size") or USUAL_SIDE
    at_once: float = min(pixels, tile**2) if is_tiled(launch, flags) else pixels
    ranks = parallel.world // parallel.dp if "use-parallel-vae" in flags else 1
    at_once *= min(work.frames, shape.vae_temporal) / (count(flags, "vae-patch-parallel-size") or ranks)
    made = (work.frames - 1) * pixels * 3 * 2 * 2 / GIB  # twice, as they are joined
    return (at_once / 2**20 * VAE_GIB_PER_MEGAPIXEL + made) * vae_scale(launch, shape)
