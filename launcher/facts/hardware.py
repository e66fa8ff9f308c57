"""The devices that a launch will meet: given, detected or assumed."""

from msgspec import Struct

from launcher.spec import PlatformName, RunSpec

VISIBLE_VARIABLE = {"cuda": "CUDA_VISIBLE_DEVICES", "npu": "ASCEND_RT_VISIBLE_DEVICES"}


class Device(Struct, frozen=True):
    """A part. None stands for what is not known about it."""

    name: str
    memory_gib: float | None = None  # as torch sees it
    capability: float | None = None  # NVIDIA
    series: str | None = None  # Ascend: 310P, A2, A3 or A5
    formats: tuple[str, ...] | None = None  # float32, float16, bfloat16, int8, fp8, fp4


class Hardware(Struct, frozen=True):
    device: Device
    per_node: int  # installed, whatever is visible
    nodes: int
    ids: tuple[str, ...]  # the visible devices of a node, in order
    detected: bool = False  # read from this machine
    assumed: bool = False  # the part or the count is a guess
    absent: str | None = None  # why a real run finds no such device here
    free_gib: tuple[float, ...] = ()  # by visible device, where detected
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> int:
        return len(self.ids) * self.nodes


def detect_platform() -> PlatformName:
    return "cpu"


def find_hardware(spec: RunSpec, here: bool) -> Hardware:
    """`here` is true when the run is about to start on this machine."""
    count = spec.platform.devices or 8
    return Hardware(
        Device(spec.platform.device or "H200"), count, spec.platform.nodes, tuple(map(str, range(count)))
    )
