"""What a pod mounts."""

from typing import Any, NamedTuple

from launcher.core.platforms import NPU
from launcher.core.spec import DECODE, PREFILL
from launcher.facts.mounts import mounts_of
from launcher.facts.scheduling import CODE_FOLDER, data_folder
from launcher.schedulers.kubernetes.units import Unit

ASCEND_HOST_PATHS = {"driver": "/usr/local/Ascend/driver", "dcmi": "/usr/local/dcmi"}
ASCEND_NETWORK_PATH = {"hccn": "/etc/hccn.conf"}


class Volume(NamedTuple):
    name: str
    source: dict[str, Any]
    read_only: bool = False


def volumes(unit: Unit) -> dict[str, Volume]:
    """By the place where each is mounted. A mount of the user's takes the place of ours."""
    spec = unit.launch.spec
    settings = spec.kubernetes
    code = {CODE_FOLDER: Volume("launch", {"configMap": {"name": unit.name}})}
    if unit.is_router:  # a ReadWriteOnce claim would tie it to an engine's node
        own = {data_folder(spec): Volume("data", {"emptyDir": {}})}
        return code | own | (_mounts(unit) if spec.router.python and not spec.router.image else {})
    data = {"persistentVolumeClaim": {"claimName": settings.claim}} if settings.claim else {"emptyDir": {}}
    shared = {"emptyDir": {"medium": "Memory", "sizeLimit": settings.shared_memory}}
    # Prefill and decode reach each other through the NPUs' own network, as the nodes of one engine do.
    networked = unit.nodes > 1 or unit.role.name in (PREFILL, DECODE)
    ascend = (
        ASCEND_HOST_PATHS | (ASCEND_NETWORK_PATH if networked else {}) if unit.launch.platform is NPU else {}
    )
    return (
        code
        | {data_folder(spec): Volume("data", data), "/dev/shm": Volume("shm", shared)}
        | {path: Volume(name, {"hostPath": {"path": path}}, read_only=True) for name, path in ascend.items()}
        | _mounts(unit)
    )


def _mounts(unit: Unit) -> dict[str, Volume]:
    return {
        one.target: Volume(f"mount-{n}", {"hostPath": {"path": one.source}}, one.read_only)
        for n, one in enumerate(mounts_of(unit.launch.spec))
    }
