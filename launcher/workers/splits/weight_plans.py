"""Which layers of a model tp splits, and how: cache-dit's plan, or else diffusers'."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

from job_file import WorkerError
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor.parallel import RowwiseParallel

from splits.cuts import SharedRMSNorm

# cache-dit's own plan for SkyReels names layers that it does not have, and so splits nothing.
PLANNED_AS = {"SkyReelsV2Transformer3DModel": "WanTransformer3DModel"}
# cache-dit chooses a planner by the start of a class's name, which gives these one for other blocks.
MISFITS = ("WanAnimate2Transformer3DModel",)
# Values in a config that add weights for each head, which the plan leaves whole.
NOT_WITH = {
    "HeliosTransformer3DModel": {"is_amplify_history": True},
    "LTX2VideoTransformer3DModel": {"gated_attn": True, "audio_gated_attn": True, "perturbed_attn": True},
}


class Style(NamedTuple):
    cuts_inputs: bool  # else its outputs
    whole: bool  # the side that is cut meets a layer that is not
    parts: list[int] | None = None  # in proportion, where the plan knows that matrices are packed


def planner_for(name: str) -> Any:
    """cache-dit's planner for a class of transformer or text encoder, or None."""
    try:
        import einops  # noqa: F401  # Without it, cache-dit leaves planners out in silence.
        from cache_dit.distributed.text_encoders import dispatch as encoders
        from cache_dit.distributed.transformers import dispatch as transformers

        transformers._activate_tp_planners()
        encoders._activate_text_encoder_tp_planners()
    except ImportError as error:
        raise WorkerError(f"tensor parallelism needs cache-dit and einops: {error}") from error
    for register in (
        transformers.TensorParallelismPlannerRegister,
        encoders.TextEncoderTensorParallelismPlannerRegister,
    ):
        if name not in MISFITS and name.startswith(tuple(register.supported_planners()[1])):
            return register.get_planner(PLANNED_AS.get(name, name))
    return None


def planned_part(model: Any) -> Any:
    """The planners of two wrappers look for the language model where transformers no longer keeps it."""
    name = type(model).__name__
    if name in ("Mistral3ForConditionalGeneration", "Mistral3Model"):
        return model.base_model.language_model
    return model.model if name == "Gemma3ForConditionalGeneration" else model


def plan_layers(model: Any, mesh: DeviceMesh) -> dict[nn.Module, Style]:
    """Also gives the attention layers this rank's count of heads. No weight is read or changed."""
    model = planned_part(model)
    name = type(model).__name__
    for key, value in NOT_WITH.get(name, {}).items():
        if model.config.get(key) == value:
            raise WorkerError(f"{name} has no tp with {key}={value}: use another axis")
    if name == "HunyuanVideo15Transformer3DModel":  # Its planner is FLUX's, which looks for these too.
        model.single_transformer_blocks = nn.ModuleList()
    if planner := planner_for(name):
        return _ask_cache_dit(planner(), model, mesh)
    if getattr(model, "_tp_plan", None):
        return _ask_diffusers(model)
    raise WorkerError(f"there is no plan for tp on {name}: use another axis")


def _ask_diffusers(model: Any) -> dict[nn.Module, Style]:
    from diffusers.hooks.tensor_parallel import PackedRowwiseParallel, _resolve_tp_plan

    return {
        block.get_submodule(path): Style(
            isinstance(style, PackedRowwiseParallel) or style in ("rowwise", "rowwise_split_input"),
            style == "rowwise_split_input",
            getattr(style, "blocks", None),
        )
        for block, plan in _resolve_tp_plan(model, model._tp_plan)
        for path, style in plan.items()
    }


def _ask_cache_dit(planner: Any, model: Any, mesh: DeviceMesh) -> dict[nn.Module, Style]:
    """Run the planner, and note what it asks of torch: torch would scatter whole weights from one rank."""
    styles: dict[nn.Module, Style] = {}

    def note(module: nn.Module, device_mesh: DeviceMesh, parallelize_plan: dict[str, Any]) -> None:
        layers = dict(module.named_modules())
        for path, style in parallelize_plan.items():
            rowwise = isinstance(style, RowwiseParallel)
            (layout,) = style.input_layouts if rowwise else style.output_layouts
            if path in layers:
                styles[layers[path]] = Style(rowwise, layout.is_replicate())
        if "mlp.gate_up_proj" in parallelize_plan:  # GLM's plan gathers what its next layer takes in parts.
            styles[layers["mlp.gate_up_proj"]] = Style(cuts_inputs=False, whole=False, parts=[1, 1])
            styles[layers["mlp.down_proj"]] = Style(cuts_inputs=True, whole=False)

    def shared_norm(_mesh: DeviceMesh, norm: nn.Module) -> nn.Module:
        return SharedRMSNorm(norm, mesh.get_group())

    planner.mesh = lambda **_: mesh
    stand_ins: dict[str, Any] = {
        "parallelize_module": note,
        "DistributedRMSNorm": SimpleNamespace(from_rmsnorm=shared_norm),  # theirs refuses a CPU
        "current_platform": SimpleNamespace(device_type="meta"),
        "maybe_empty_cache": lambda: None,
    }
    with mock.patch.dict(vars(sys.modules[type(planner).__module__]), stand_ins), _without_weights(model):
        try:
            planner._apply(model, parallelism_config=None)
        except ValueError as error:  # such as heads that tp does not divide
            raise WorkerError(f"tp {mesh.size()} cannot split {type(model).__name__}: {error}") from error
    return styles


@contextmanager
def _without_weights(model: nn.Module) -> Iterator[None]:
    """Planners reorder packed matrices in place, which would copy them whole on every rank."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    for name, weight in weights.items():
        set_weight(model, name, nn.Parameter(weight.to("meta"), requires_grad=False))
    try:
        yield
    finally:
        for name, weight in weights.items():
            set_weight(model, name, weight)


def set_weight(model: nn.Module, name: str, weight: nn.Parameter) -> None:
    path, _, leaf = name.rpartition(".")
    setattr(model.get_submodule(path), leaf, weight)
