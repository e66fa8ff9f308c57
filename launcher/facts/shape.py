"""The numbers of a model that rules and estimates need."""

from typing import Any

from msgspec import Struct


class Quantization(Struct, frozen=True):
    method: str  # as vLLM names it: fp8, awq, gptq, compressed-tensors, ascend ...
    bits: int | None = None
    group: int | None = None  # input columns that share a scale
    block: tuple[int, int] | None = None  # block FP8


class Experts(Struct, frozen=True):
    count: int
    active: int
    width: int
    layers: int
    shared_width: int = 0


class Tower(Struct, frozen=True):
    """A vision or audio encoder."""

    heads: int | None = None
    hidden: int | None = None
    layers: int | None = None
    width: int | None = None


class LanguageShape(Struct, frozen=True):
    """None stands for a number that the config does not state."""

    architecture: str
    model_type: str
    config: dict[str, Any]  # the text model's own config, for what has no field here
    layers: int | None = None
    hidden: int | None = None
    heads: int | None = None
    kv_heads: int | None = None
    head_dim: int | None = None
    width: int | None = None  # of the dense feed-forward; None when no layer has one
    vocab: int | None = None
    context: int | None = None  # the longest that vLLM allows, after rope scaling
    dtype: str | None = None
    mla: bool = False
    sparse_mla: bool = False
    hybrid: bool = False  # has linear-attention or state-space layers
    sliding_window: int | None = None
    experts: Experts | None = None
    vision: Tower | None = None
    audio: Tower | None = None
    quantization: Quantization | None = None


class DiffusionShape(Struct, frozen=True):
    heads: int
    head_dim: int
    blocks: int


class ModelFacts(Struct, frozen=True):
    source: str | None = None  # where the shape came from, in words; None when it is unknown
    language: LanguageShape | None = None  # for a staged model, the first stage
    diffusion: DiffusionShape | None = None
    stages: dict[str, LanguageShape] = {}
    family: str | None = None  # what the model's own files say that it is
    notes: tuple[str, ...] = ()
    problem: str | None = None  # why the model certainly cannot be loaded
