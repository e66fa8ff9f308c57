"""What Ascend chips can compute, and how their runtime selects them, whatever the engine."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.rules.base import Topic

VISIBLE = NPU.visible_variable

rule = Topic(topic="Ascend chips", kind="own", platforms=("npu",))


@rule("ascend-bfloat16", source="vllm-ascend docs/source/tutorials/hardwares/310p.md")
def ascend_bfloat16(launch: Launch) -> Iterator[Report]:
    """The 310P computes in float16 only, and no engine converts a bfloat16 model by itself."""
    if not launch.hardware.device.lacks("bfloat16"):
        return
    asked, chip = launch.spec.engine.dtype or "auto", launch.hardware.device.name
    stored = launch.language.dtype if launch.language else None
    half: Changes = {"engine.dtype": "float16"}
    if asked in ("bfloat16", "bf16"):
        yield error(f"the {chip} has no bfloat16", "Use float16.", half)
    elif asked == "auto" and stored == "bfloat16" and "dtype" not in launch.spec.deploy:
        report = warning if launch.model.guessed or launch.spec.stages else error
        yield report(f"the model is stored in bfloat16, which the {chip} lacks", "Ask for float16.", half)
    elif asked == "auto" and launch.diffusion and (launch.pasted or not launch.backend.has_worker):
        yield warning(f"the engine defaults to bfloat16, which the {chip} lacks", "Ask for float16.", half)
    elif launch.recipe.overflows_float16 and asked != "float32" and not launch.spec.rehearse:
        yield warning(
            f"the {chip} has no bfloat16, and {launch.recipe.title} can overflow float16 to a black picture",
            "Use an A2 or A3 chip.",
        )


@rule("ascend-device-order", source="https://github.com/gpustack/gpustack/issues/2527")
def ascend_device_order(launch: Launch) -> Iterator[Report]:
    """CANN takes the ids in ASCEND_RT_VISIBLE_DEVICES only in rising order, and else finds no device."""
    ids = launch.hardware.ids
    if all(name.isdecimal() for name in ids) and (rising := sorted(ids, key=int)) != list(ids):
        yield error(
            f"{VISIBLE} lists {','.join(ids)}, which is not in rising order",
            "Sort the ids.",
            {f"env.{VISIBLE}": ",".join(rising)},
        )
    for name, stage in launch.spec.stages.items():
        if (
            stage.devices
            and "num_replicas" not in stage.args
            and sorted(stage.devices) != list(stage.devices)
        ):
            message = f"the {name}'s devices become its {VISIBLE}, and are not in rising order"
            yield error(message, "Sort them.", {f"stages.{name}.devices": sorted(stage.devices)})
