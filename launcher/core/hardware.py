"""The devices that a launch will meet."""

from msgspec import Struct


class Device(Struct, frozen=True):
    """A part. None stands for what is not known about it."""

    name: str
    memory_gib: float | None = None  # as torch sees it
    capability: float | None = None  # NVIDIA
    series: str | None = None  # the Ascend generation, such as A2
    formats: tuple[str, ...] | None = None  # float32, float16, bfloat16, int8, fp8, fp4
    spare_gib: float = 0.0  # how much more it may have, as with ECC off; refusals allow for it
    smaller_gib: float | None = None  # the name also stands for a part of this size
    shared: bool = False  # the memory is the host's too, so offloading frees none
    usual_count: int = 8
    tflops: float = 300.0  # these three only rank layouts
    memory_gbs: float = 1500.0
    link_gbs: float = 25.0

    def lacks(self, number_format: str) -> bool:
        return self.formats is not None and number_format not in self.formats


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
    part_assumed: bool = False  # the part itself is a guess, and so is its memory
    count_assumed: bool = False  # nothing says how many devices there are
    unhealthy: dict[str, str] = {}  # the state of each visible device that does not report OK

    @property
    def total(self) -> int:
        return len(self.ids) * self.nodes
