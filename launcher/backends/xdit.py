"""xDiT: our own worker on the xfuser library, and the `xdit` and torchrun commands that users have."""

from typing import Any

from launcher.backends.torchrun import worker_plan
from launcher.backends.xdit_reading import FLAG_OF_KEY, OFFLOAD_FLAGS, WORKER, read, recognises
from launcher.config.aliases import KEY_OF_FLAG
from launcher.launch import Launch
from launcher.plan import Plan
from launcher.spec import RunSpec

__all__ = ["packages", "plan", "read", "recognises", "settle", "spell"]

DEGREE_FLAGS = {key: flag for flag, key in KEY_OF_FLAG.items() if flag.endswith("-degree")}


def packages(spec: RunSpec) -> tuple[str, ...]:
    return ("xfuser", "torch", *(["torch_npu"] if spec.platform.name == "npu" else []))


def settle(launch: Launch) -> Launch:
    return launch


def plan(launch: Launch) -> Plan:
    return worker_plan(launch, WORKER)


def spell(key: str, value: Any) -> str | None:
    flag: str | None
    if key == "parallel.cfg":
        flag, value = "use-cfg-parallel", value > 1
    elif key == "engine.offload":
        flag, value = OFFLOAD_FLAGS.get(value), True
    elif key.startswith("engine.args."):
        flag = key.removeprefix("engine.args.")
    else:
        flag = (DEGREE_FLAGS | FLAG_OF_KEY | {"model.path": "model"}).get(key)
    if flag is None:
        return None
    option = f"--{flag.replace('-', '_')}"
    if value is None or value is False:
        return f"leave out {option}"
    return option if value is True else f"{option} {value}"
