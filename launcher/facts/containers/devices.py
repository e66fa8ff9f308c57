"""The devices of a container, and their numbers inside it."""

import re
from typing import NamedTuple

from launcher.core.launch import Launch
from launcher.core.plan import Process
from launcher.core.platforms import CUDA, NPU
from launcher.core.site import Site
from launcher.facts.containers.disk import disk_of
from launcher.facts.containers.gpus import chooses_devices, gpu_words, is_privileged
from launcher.facts.mounts import Mount

# From the `docker run` lines in vllm-ascend's docs. The driver goes whole, since HCCL reads its topo folder.
ASCEND_DRIVER = "/usr/local/Ascend/driver"
ASCEND_NODES = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
A5_NODES = ("/dev/davinci_manager", "/dev/hisi_hdc", "/dev/ummu", "/dev/uburma")
ASCEND_FILES = (ASCEND_DRIVER, "/usr/local/dcmi", "/usr/local/bin/npu-smi", "/etc/ascend_install.info")
ASCEND_NETWORK = "/etc/hccn.conf"
ASCEND_RARER = ("/usr/local/sbin/npu-smi", "/etc/hccl_rootinfo.json", "/etc/hixlep")
RDMA = "/dev/infiniband"
# We replace the image's entry point, which is what would load CANN.
LOAD_CANN = (
    "for part in ascend-toolkit nnal/atb; do "
    'file=/usr/local/Ascend/$part/set_env.sh; if [ -f "$file" ]; then load() { . "$file"; }; load; fi; '
    'done; exec "$@"'
)


class Devices(NamedTuple):
    words: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    start: tuple[str, ...] = ()  # before the command, inside


def devices_for(launch: Launch, process: Process, runtime: str, real: bool) -> Devices:
    """`launch` is the whole one. A container counts the devices that it was given from 0."""
    platform, options = launch.platform, launch.spec.container.options
    if not platform.has_devices:
        return Devices()
    ids = [one.strip() for one in process.env.get(platform.visible_variable, "").split(",") if one.strip()]
    is_paired, chosen = len(launch.roles) > 1, chooses_devices(options)
    sees_all = is_privileged(options) or not ids or ids == ["all"]
    words, mounts = [], []
    if platform is CUDA:
        # CUDA IPC, which carries the cache over NVLink, needs the peer's GPU and its process in sight.
        # Without them NIXL falls back to TCP, in silence.
        shares = is_paired and not any(one.startswith("MIG-") for one in ids)
        sees_all = sees_all or shares
        words += [] if chosen else gpu_words(runtime, [] if sees_all else ids)
        words += ["--pid=host"] * (shares and not any(re.match("--pid(=|$)", word) for word in options))
        if is_paired or launch.spec.platform.nodes > 1:
            disk = disk_of(process.site, [("test", RDMA)], real)
            words += [f"--device={RDMA}", "--cap-add=IPC_LOCK"] * bool(disk.kinds)  # RDMA pins memory
    if platform is NPU:
        paths = ascend_paths(launch, process.site, real)
        nodes = [f"/dev/davinci{one}" for one in ids if one.isdecimal() and not chosen]
        words += [f"--device={path}" for path in (*nodes, *paths) if path.startswith("/dev/")]
        mounts += [Mount(path, path, ("ro",)) for path in paths if not path.startswith("/dev/")]
    env = () if sees_all or chosen else ((platform.visible_variable, _renumbered(ids)),)
    return Devices(tuple(words), tuple(mounts), env, ("bash", "-c", LOAD_CANN, "bash") * (platform is NPU))


def ascend_paths(launch: Launch, host: Site, real: bool) -> list[str]:
    """The driver's device nodes and files: those that the machine has, or else the usual ones."""
    networked = launch.spec.platform.nodes > 1 or len(launch.roles) > 1
    nodes = A5_NODES if launch.hardware.device.series == "A5" else ASCEND_NODES
    known = list(dict.fromkeys((*ASCEND_NODES, *A5_NODES, *ASCEND_FILES, ASCEND_NETWORK, *ASCEND_RARER)))
    disk = disk_of(host, [("test", path) for path in known], real)
    if disk.kinds and ASCEND_DRIVER in disk.kinds:
        return [path for path in known if path in disk.kinds]
    return [*nodes, *ASCEND_FILES, *[ASCEND_NETWORK] * networked]


def _renumbered(ids: list[str]) -> str:
    """The order stays. A UUID is the same inside."""
    if not all(map(str.isdecimal, ids)):
        return ",".join(ids if not any(map(str.isdecimal, ids)) else map(str, range(len(ids))))
    inside = sorted(ids, key=int)
    return ",".join(str(inside.index(one)) for one in ids)
