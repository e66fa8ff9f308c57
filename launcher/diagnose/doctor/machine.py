"""The devices, their drivers, and the host's memory and disks."""

import os
import platform as host
import re
import shutil
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import psutil

from launcher.core.memory import GIB
from launcher.core.platforms import ACCELERATORS, PLATFORMS
from launcher.diagnose.doctor.check import Check, Status
from launcher.facts.detect import Card, inventory

SHARED_MEMORY = Path("/dev/shm")
CANN_HOMES = (Path("/usr/local/Ascend/ascend-toolkit/latest"), Path("/usr/local/Ascend/cann"))
LEAST_SHARED_GIB = 1  # vLLM's message queues alone take 160 MiB each
LEAST_FREE_GIB = {"weights": 50, "runs": 1}
BUSY_BELOW = 0.85  # an idle NPU has about 95% free, and vLLM wants 90%


def machine_checks(platform: str, output: Path) -> Iterator[Check]:
    memory = psutil.virtual_memory()
    yield Check("machine", "launch", "ok", f"{version('launch')} on {host.system()} {host.machine()}")
    free = f"{memory.available / GIB:.0f} of {memory.total / GIB:.0f} GiB free"
    yield Check("machine", "host", "ok", f"{os.cpu_count()} cores, {free}")
    if SHARED_MEMORY.is_dir():
        yield shared_memory()
    yield disk("weights", hub_cache(), "HF_HOME")
    yield disk("runs", output.absolute(), "--output")
    if tools := [tool for tool in ("sbatch", "kubectl") if shutil.which(tool)]:
        yield Check("machine", "schedulers", "ok", ", ".join(tools))
    found = [one.name for one in ACCELERATORS if one.name == platform or shutil.which(one.tool)]
    for name in found:
        yield from device_checks(name, meant=name == platform)
    if not found:
        detail = "neither nvidia-smi nor npu-smi is on PATH, so runs use the CPU"
        yield Check(
            "devices", "accelerator", "note", detail, "Use --dry-run to check launches for other machines."
        )


def shared_memory() -> Check:
    usage = shutil.disk_usage(SHARED_MEMORY)
    detail = f"{usage.free / GIB:.2f} of {usage.total / GIB:.2f} GiB free"
    if usage.free >= LEAST_SHARED_GIB * GIB:
        return Check("machine", "shared memory", "ok", detail)
    fix = (
        "Start the container with --ipc=host or --shm-size=16g, and remove what killed runs left in /dev/shm."
    )
    return Check("machine", "shared memory", "warning", f"{detail}, too little for several ranks", fix)


def hub_cache() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).absolute()


def disk(name: str, folder: Path, setting: str) -> Check:
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    free, fix = shutil.disk_usage(existing).free / GIB, f"Choose another folder with {setting}."
    if not os.access(existing, os.W_OK) or not existing.is_dir():
        return Check("machine", name, "warning", f"{folder} cannot be written", fix)
    detail = f"{free:.0f} GiB free for {folder}"
    if free < LEAST_FREE_GIB[name]:
        return Check("machine", name, "warning", f"only {detail}", fix)
    return Check("machine", name, "ok", detail)


def device_checks(platform: str, meant: bool) -> Iterator[Check]:
    found = inventory(platform)
    if not found.cards:
        fix = (
            "Install the driver, or reboot if it was just upgraded. A container must be given the devices "
            + (
                "(--gpus all)."
                if platform == "cuda"
                else "(--device /dev/davinci0 ...) and the driver's folder."
            )
        )
        yield Check(
            "devices",
            platform,
            "warning" if found.unsure and not meant else "error",
            found.problem or "",
            fix,
        )
        return
    yield Check("devices", "driver", "ok", found.driver or "of unknown version")
    if platform == "npu":
        yield cann()
    yield from (card_check(platform, card) for card in found.cards)
    variable = PLATFORMS[platform].visible_variable
    if (listed := os.environ.get(variable)) in ("", "-1"):
        yield Check("devices", "visible", "warning", f"{variable} hides every device", f"Unset {variable}.")
    elif listed:
        yield Check("devices", "visible", "ok", f"{variable}={listed}")


def card_check(platform: str, card: Card) -> Check:
    lister, variable = PLATFORMS[platform].tool, PLATFORMS[platform].visible_variable
    name, detail = f"{platform}:{card.index}", card.name
    if card.total_gib and card.free_gib is not None:
        detail += f", {card.free_gib:.1f} of {card.total_gib:.1f} GiB free"
    if card.health.upper() != "OK":
        status: Status = "warning" if card.health.lower() == "warning" else "error"
        tool = "nvidia-smi -q" if platform == "cuda" else "npu-smi info -t health -i CARD"
        fix = f"See `{tool}`. Leave the device out with {variable}."
        return Check("devices", name, status, f"{detail}, health: {card.health}", fix)
    if card.total_gib and card.free_gib is not None and card.free_gib < BUSY_BELOW * card.total_gib:
        fix = f"Stop what {lister} lists on it, or choose others with {variable}."
        return Check("devices", name, "warning", f"{detail}, in use", fix)
    return Check("devices", name, "ok", f"{detail}, healthy")


def cann_home() -> Path | None:
    loaded = os.environ.get("ASCEND_HOME_PATH") or os.environ.get("ASCEND_TOOLKIT_HOME")
    return Path(loaded) if loaded else next((home for home in CANN_HOMES if home.is_dir()), None)


def cann_version() -> str | None:
    home = cann_home()
    for path in sorted(home.glob("*/ascend_toolkit_install.info")) if home else ():
        if os.access(path, os.R_OK) and (found := re.search(rb"(?m)^version=(\S+)", path.read_bytes())):
            return found[1].decode(errors="replace")
    return None


def cann() -> Check:
    home = cann_home()
    if home is None:
        fix = "Install CANN and source its set_env.sh, unless the engines run in containers."
        return Check("devices", "CANN", "warning", "not found", fix)
    detail = f"{cann_version() or 'an unknown version'} in {home}"
    if not {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"} & set(os.environ):
        fix = "Source ascend-toolkit/set_env.sh and nnal/atb/set_env.sh."
        return Check("devices", "CANN", "warning", f"{detail}, not loaded in this shell", fix)
    return Check("devices", "CANN", "ok", detail)
