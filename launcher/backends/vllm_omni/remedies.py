"""Changes that may make a stage or a pipeline fit, the least drastic first."""

from launcher.backends.vllm_omni.sharing import shares_by_need
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.memory import Demand
from launcher.memory.context import shorter_context
from launcher.memory.diffusion import diffusion_remedies


def remedies(launch: Launch, demand: Demand) -> list[Changes]:
    if launch.diffusion:
        return diffusion_remedies(launch)
    return smaller_cache(launch, demand) + _wider_stage(launch, demand, demand.stage) if demand.stage else []


def smaller_cache(launch: Launch, demand: Demand) -> list[Changes]:
    return shorter_context(demand, f"stages.{demand.stage}.args.max_model_len") if demand.stage else []


def _wider_stage(launch: Launch, demand: Demand, key: str) -> list[Changes]:
    stage, prefix = launch.spec.stages[key], f"stages.{key}"
    others = {one for name, other in launch.spec.stages.items() if name != key for one in other.devices or ()}
    # On a shared device, a larger share would come out of the other stages'.
    alone = not others & set(stage.devices or ())
    share: Changes = {f"{prefix}.memory_fraction": 0.9} if demand.share < 0.9 and alone else {}
    free = [device for device in range(len(launch.hardware.ids)) if device not in others]
    by_need: Changes = {f"stages.{name}.memory_fraction": n for name, n in shares_by_need(launch).items()}
    options = [one for one in (share if alone else by_need,) if one]
    for tp in ((stage.tp or 1) * factor for factor in (2, 4)):
        if tp <= len(free):
            wider: Changes = {f"{prefix}.tp": tp, f"{prefix}.devices": free[:tp]}
            options += [wider, *([wider | share] if share else [])]
    return options
