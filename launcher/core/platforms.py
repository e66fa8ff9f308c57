"""What each platform has and needs. Callers ask these objects, so a new platform starts here."""

from dataclasses import dataclass, field

from launcher.core.plan import ADDRESS, INTERFACE
from launcher.core.spec import PlatformName


@dataclass(frozen=True, eq=False)
class Platform:
    name: PlatformName
    visible_variable: str = ""  # chooses the devices; empty where the ranks run on the host
    tool: str = ""  # lists the devices
    usual_part: str = ""  # assumed where nothing names the device
    larger_parts: tuple[str, ...] = ()  # what a refusal may suggest, the smallest first
    gres: str = ""  # Slurm's name for its devices
    packages: tuple[str, ...] = ()  # what torch needs to use them
    process_gib: float = 6.0  # host memory for the interpreter, torch, the runtime, buffers and compilation
    dtype: str = "bfloat16"  # of a diffusion pipeline, unless the launch names one
    env: dict[str, str] = field(default_factory=dict)  # for every engine
    worker_env: dict[str, str] = field(default_factory=dict)  # for our own workers
    network_env: dict[str, str] = field(default_factory=dict)  # for collectives between nodes
    # The collectives' time-outs, each with its default and the most that it takes.
    timeouts: dict[str, tuple[int, int]] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    @property
    def has_devices(self) -> bool:
        return bool(self.visible_variable)


CUDA = Platform(
    "cuda",
    "CUDA_VISIBLE_DEVICES",
    "nvidia-smi",
    "H200",
    ("L40S", "H100", "H200", "B200", "B300"),
    gres="gpu",
    env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"},  # as nvidia-smi and Slurm count; CUDA puts the fastest first
    network_env={"NCCL_SOCKET_IFNAME": INTERFACE},
)
NPU = Platform(
    "npu",
    "ASCEND_RT_VISIBLE_DEVICES",
    "npu-smi",
    "910B2",
    ("910B2", "950DT", "950PR"),
    gres="npu",
    packages=("torch_npu",),
    worker_env={
        "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
        # HCCL's fixed default ports would clash with a second run on this machine.
        "HCCL_HOST_SOCKET_PORT_RANGE": "auto",
        "HCCL_NPU_SOCKET_PORT_RANGE": "auto",
    },
    network_env={"HCCL_SOCKET_IFNAME": INTERFACE, "TP_SOCKET_IFNAME": INTERFACE, "HCCL_IF_IP": ADDRESS},
    timeouts={"HCCL_CONNECT_TIMEOUT": (120, 7200), "HCCL_EXEC_TIMEOUT": (1836, 17340)},
)
CPU = Platform("cpu", process_gib=1.0, dtype="float32")

ACCELERATORS = (CUDA, NPU)
PLATFORMS: dict[str, Platform] = {platform.name: platform for platform in (*ACCELERATORS, CPU)}
