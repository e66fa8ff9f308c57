"""Tensor parallelism, for a transformer or a text encoder.

Each layer stays a plain one with a slice of its weights, so it can still be cast, offloaded and compiled.
"""

from typing import Any

from diffusers.models.activations import GEGLU, SwiGLU
from job_file import WorkerError
from torch import nn
from torch.distributed.device_mesh import DeviceMesh

from splits.cuts import Cut, SharedRMSNorm, cut_inputs, cut_outputs
from splits.weight_plans import Style, plan_layers, planned_part, planner_for, set_weight


def split_weights(model: Any, mesh: DeviceMesh) -> dict[str, Cut]:
    """Leave this rank its share of the model, which may be on the meta device. No rank talks to another.

    Returns how the share is cut from each whole parameter, and keeps that as `model.cuts`.
    """
    _check_plain(model)
    styles, group, modules = plan_layers(model, mesh), mesh.get_group(), dict(model.named_modules())
    cuts: dict[str, Cut] = {}
    for path, layer in modules.items():
        found = layer.cuts() if isinstance(layer, SharedRMSNorm) else {}
        if style := styles.get(layer):
            parent, _, name = path.rpartition(".")
            cut_layer = cut_inputs if style.cuts_inputs else cut_outputs
            found = cut_layer(layer, _parts(layer, style, modules[parent], name), group, style.whole)
        cuts |= {
            f"{path}.{name}": cut for name, cut in found.items() if getattr(layer, name, None) is not None
        }
    for name, cut in cuts.items():
        set_weight(model, name, nn.Parameter(cut(model.get_parameter(name).detach()), requires_grad=False))
    if type(model).__name__ == "QwenImageTransformer2DModel":
        for block in model.transformer_blocks:
            # cache-dit divides only `heads`, and diffusers takes a head's width from `inner_dim / heads`.
            block.attn.inner_dim //= group.size()
    model.cuts = cuts
    return cuts


def can_split_encoder(encoder: Any, degree: int) -> bool:
    if planner_for(type(planned_part(encoder)).__name__) is None:
        return False
    config = encoder.config.get_text_config()
    counts = ("num_attention_heads", "num_key_value_heads", "intermediate_size", "d_ff")
    return all((getattr(config, name, None) or degree) % degree == 0 for name in counts)


def _check_plain(model: nn.Module) -> None:
    name = type(model).__name__
    if any(type(one) is not nn.Parameter or not one.is_floating_point() for one in model.parameters()):
        raise WorkerError(f"tp cannot cut the packed weights of a quantised {name}: use Ulysses or ring")
    if any(hasattr(one, "base_layer") for one in model.modules()):
        raise WorkerError(f"tp cannot cut {name} while it has a LoRA that is not merged")


def _parts(layer: Any, style: Style, parent: Any, name: str) -> tuple[int, ...]:
    """The widths of the matrices that the layer packs along the side that is cut."""
    width = layer.weight.shape[1 if style.cuts_inputs or isinstance(layer, nn.Embedding) else 0]
    # A single-stream block runs attention beside its MLP, and one layer takes the outputs of both.
    fused = hasattr(parent, "to_qkv_mlp_proj")
    if fused or hasattr(parent, "proj_mlp"):
        attention, both = (parent.to_out if fused else parent.proj_out).weight.shape
        mlp = both - attention
        if name in ("to_out", "proj_out"):
            return attention, mlp
        before = (attention,) * 3 * fused  # queries, keys and values
        return before + (mlp,) * ((width - sum(before)) // mlp)
    gated = isinstance(parent, GEGLU | SwiGLU) or name == "linear_in"
    proportions = style.parts or ([1, 1] if gated else [1])
    return tuple(width * one // sum(proportions) for one in proportions)
