"""What a LoRA's header shows of whether it fits a model. The worker has the last word."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from launcher.core.launch import Launch
from launcher.facts.adapters import Shapes
from launcher.facts.layers import BLOCK, Target, block_fault, flat, target_of

MATRIX = re.compile(r"(.+?)\.(?:lora_([AB])|(?:lora[_.]|lora_linear_layer\.)?(down|up))(?:\.\w+)?\.weight")
ENCODER = re.compile(r"(?:text_encoder(?:_([23]))?\.|lora_te(?:1|([23]))?_)(.+)")
DENOISER = re.compile(
    r"(?:(?:model\.)?diffusion_model\.|base_model\.model\.|lora_unet_|lora_transformer_|transformer\.|unet\.)?(.+)"
)
# No converter touches a file that has only such keys, but for HunyuanVideo's.
PLAIN = re.compile(r"(transformer|unet)\.(?!.*(img_attn_qkv|processor)).+\.lora_[AB]\.(weight|bias)")
RESIZABLE = "x_embedder"  # FLUX's control models differ only in its inputs, and diffusers pads it


class Layer(NamedTuple):
    stem: str  # as the file has it
    down: tuple[int, ...]
    up: tuple[int, ...]


def layers_of(shapes: Shapes) -> list[Layer]:
    halves: dict[str, dict[bool, tuple[int, ...]]] = {}
    for key, shape in shapes.items():
        if (found := MATRIX.fullmatch(key)) and len(shape) > 1:
            halves.setdefault(found[1], {})[found[2] == "B" or found[3] == "up"] = shape
    return [Layer(stem, pair.get(False, ()), pair.get(True, ())) for stem, pair in halves.items()]


def own_fault(shapes: Shapes) -> str | None:
    """What is wrong with it on any model."""
    if any(".hada_" in key for key in shapes):
        return "is a LoHa, which diffusers cannot load"
    if not any("lora" in key or "lokr" in key for key in shapes):
        return f"is no LoRA: it holds {next(iter(shapes), 'no tensors')[:200]}"
    if any("dora_scale" in key for key in shapes):
        return "is a DoRA, whose magnitudes diffusers would leave out"
    for layer in layers_of(shapes):
        if not (layer.down and layer.up):
            return f"has only one of the two matrices of {layer.stem[:200]}"
        if layer.down[0] != layer.up[1]:
            return f"has two ranks for {layer.stem[:200]}: {layer.down[0]} and {layer.up[1]}"
    return None


def misfits(launch: Launch, shapes: Shapes, denoiser: str) -> Iterator[str]:
    target, encoders = target_of(launch, denoiser), {}
    is_plain = all(PLAIN.fullmatch(key) for key in shapes if not ENCODER.match(key))
    for layer in layers_of(shapes):
        if found := ENCODER.fullmatch(layer.stem):
            name = "_".join(filter(None, ("text_encoder", found[1] or found[2])))
            if target.names and name not in target.names["encoders"]:
                yield f"it has layers for a {name}, and diffusers loads none into this pipeline's"
            if name not in encoders:
                encoders[name] = target_of(launch, name)
            yield from filter(None, [_misfit(encoders[name], flat(found[3]), layer, False)])
        elif not layer.stem.startswith("text_encoders.") and (found := DENOISER.fullmatch(layer.stem)):
            if target.names and layer.stem.startswith(f"{'transformer' if denoiser == 'unet' else 'unet'}."):
                yield f"it is for a {layer.stem.partition('.')[0]}, and this pipeline has a {denoiser}"
            yield from filter(None, [_misfit(target, flat(found[1]), layer, is_plain)])


def _misfit(target: Target, name: str, layer: Layer, is_plain: bool) -> str | None:
    inputs, outputs = layer.down[1], layer.up[0]
    if own := target.weights.get(name):
        fits = own[0] == outputs and (own[1] == inputs or name == RESIZABLE)
        return (
            None
            if fits
            else f"its {layer.stem} is {outputs} x {inputs}, and the model's is {own[0]} x {own[1]}"
        )
    if fault := block_fault(target, name, inputs, outputs):
        return fault
    if target.weights and (is_plain or _is_named_as_by_the_model(target, name)):
        return f"the model has no layer {layer.stem}"
    return None


def _is_named_as_by_the_model(target: Target, name: str) -> bool:
    """Older files name an attention's processor in place of its layers."""
    block = BLOCK.match(name)
    if not (target.names and block) or "processor" in name or name.endswith(("_lora", "_to_out")):
        return False
    return bool(target.names.get("same_layers")) or block[1] not in target.other_names
