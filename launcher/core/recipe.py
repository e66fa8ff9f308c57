"""A recipe holds all that is particular to a model family. They are in conf/tables/recipes.yaml."""

import re
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from launcher.core.errors import UsageError, nearest
from launcher.core.spec import PlatformName
from launcher.core.tables import table


class Route(Struct, frozen=True, forbid_unknown_fields=True):
    """One backend on some platforms."""

    backend: str
    platforms: tuple[PlatformName, ...]
    axes: tuple[str, ...]
    evidence: str  # what was run, and what was only checked against source
    lacks: dict[str, str] = {}  # why an axis that one might expect is missing
    serves: bool = False  # it can stay up and answer requests
    # These three only guide the choice of a backend.
    lacks_keys: tuple[str, ...] = ()  # config keys, or KEY=VALUE, that it has no use for
    lacks_keys_serving: tuple[str, ...] = ()  # more of those, with workload=serve
    gives_way: tuple[str, ...] = ()  # axes and workloads that go to a later route, if that has all it takes


class Checkpoint(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings on a checkpoint's card."""

    title: str
    steps: int
    guidance: float
    names: str | None = None  # a pattern for its name; None for the family's usual model
    size: tuple[int, int] | None = None  # height and width, where not the family's
    frames: int | None = None
    fps: int | None = None
    negative_prompt: str | None = None
    guidance_args: dict[str, float] = {}  # more scales, which hold only together with `guidance`
    guidance_input: bool | None = None  # whether it has the distilled input. Its config outranks this
    text_tokens: int | None = None
    pipeline: str | None = None  # its class, where not the family's
    # For where its files are not at hand: what its model_index.json and its VAE's config add.
    index: dict[str, Any] = {}
    vae: dict[str, Any] = {}


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """A component beside the transformer in the released pipelines."""

    kind: str  # its class
    gib: float  # at 16 bits
    # The shapes that differ from its class's defaults, or a file of conf/tables/models/. --deep builds it.
    config: dict[str, Any] | str | None = None


class OmniTraits(Struct, frozen=True, forbid_unknown_fields=True):
    """Each text is a range of vLLM-Omni's releases."""

    features: dict[str, str]  # it lacks those that are not listed
    splits_encoder: str | None = None  # tp divides the text encoder too
    encoder_heads: int | None = None
    checks_encoder_heads: str | None = None
    drops_vision: str | None = None  # it leaves out the text encoder's vision tower
    vision_share: float = 0


class XditTraits(Struct, frozen=True, forbid_unknown_fields=True):
    examples: tuple[str, ...]  # xDiT's scripts for it
    runner_uses_pipeline: bool = False  # the `xdit` command hands it to one of xfuser's pipelines
    splits_text: bool = False  # Ulysses and ring divide the text tokens too
    fixed_text_length: bool = False  # once split, it ignores max_sequence_length


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    output: Literal["image", "text", "speech"]  # a video counts as images
    routes: tuple[Route, ...]  # in order of preference
    # A pattern for the family's hub ids and folder names. Without one, only its own routes know the family,
    # and any other engine takes its models for "other".
    names: str | None = None
    like: str | None = None  # a hub id whose heads every model of the family has

    classes: str | None = None  # a pattern for the names of its pipeline and transformer classes
    pipeline: str | None = None  # the usual class
    stands_in_for: str | None = None  # classes whose weights the usual one runs, if it can take the inputs
    checkpoints: tuple[Checkpoint, ...] = ()  # the first whose name matches counts
    size: tuple[int, int] | None = None  # height and width on the cards
    side_multiple: int = 1  # for where the VAE's config is not at hand
    arguments_need: dict[str, str] = {}  # an argument of the call, and the key of model_index.json it needs
    parts: dict[str, Part] = {}
    least_width: int = 1536  # a narrower transformer comes with other parts
    # The weights of a double-stream and of a single-stream block, in squares of the width.
    block_squares: tuple[int, int] | None = None
    own_attention: bool = False  # it ignores diffusers' choice of attention kernel
    overflows_float16: bool = False
    omni: OmniTraits | None = None
    xdit: XditTraits | None = None

    def route(self, backend: str, platform: str) -> Route | None:
        return next((r for r in self.routes if r.backend == backend and platform in r.platforms), None)

    def checkpoint_named(self, *names: str) -> Checkpoint | None:
        """For the first of these names that has one."""
        named = [one for one in self.checkpoints if one.names]
        return next((one for name in names for one in named if re.search(str(one.names), name)), None)


@cache
def recipes() -> dict[str, Recipe]:
    return msgspec.convert(table("recipes"), dict[str, Recipe])


def recipe_for(family: str) -> Recipe:
    if family not in recipes():
        raise UsageError(f"model.family cannot be {family}. {nearest(family, recipes())}")
    return recipes()[family]
