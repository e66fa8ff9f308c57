"""A device is what it is: no part, slice or node is taken for another."""

import pytest
from helpers import codes, dry, finding

from launcher.facts.devices import device_named

pytestmark = pytest.mark.usefixtures("own_cache")
# npu-smi on a 950 has a column for the id, which a chip's row leaves empty.
WITH_ID_COLUMN = """\
| npu-smi 25.7.rc1.6                               Version: 25.7.rc1.6                            |
+--------+------------------+---------------+-----------------------------------------------------+
| NPU ID | Name             | Health        | Power(W)    Temp(C)           Hugepages-Usage(page) |
|        |                  | Bus-Id        | NPU Util(%) Memory-Usage(MB)  HBM-Usage(MB)         |
+========+==================+===============+=====================================================+
| 0      | {name}           | OK            | 203.3       56                0     / 0             |
|        |                  | {bus}         | 0           0    / 0          5242  / {total}       |
+========+==================+===============+=====================================================+
| NPU ID                    | Process id    | Process name             | Process memory(MB)       |
"""
TWO_ROWS = """\
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip                      | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
| 0     {name}              | OK            | 70.8        36                0    / 0             |
| 0                         | {bus}         | 0           2187 / 15137      1    / {total}       |
"""
SLICED = "0, GPU-aa, {memory}, {memory}, 570.86, NVIDIA H100 80GB HBM3, 9.0\n"
SLICES = """GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aa)
  MIG 1g.10gb     Device  0: (UUID: MIG-11)
  MIG 3g.40gb     Device  1: (UUID: MIG-33)"""
LIST_SLICES = f'if [ "$1" = -L ]; then echo "{SLICES}"; exit; fi'


def ascend(tool, name, total, form=TWO_ROWS, bus="0000:12:00.0"):
    tool("npu-smi", form.format(name=name, total=total, bus=bus))


@pytest.mark.parametrize(
    ("name", "total", "bus"), [("Ascend950PR", 131072, "0000:12:00.0"), ("Ascend950DT", 98304, "NA")]
)
def test_a_950_is_read(tool, name, total, bus):
    ascend(tool, name, total, WITH_ID_COLUMN, bus)
    found = dry("model=flux platform=npu").launch.hardware
    assert (found.detected, found.total, found.device.series) == (True, 1, "A5")
    assert found.device.memory_gib == total / 1024 - 3


@pytest.mark.parametrize("more", ["", "platform.devices=8"])
@pytest.mark.parametrize("name", ["910A", "910B", "910ProB", "910PremiumA", "Ascend910"])
def test_the_first_910_has_no_bfloat16(tool, name, more):
    ascend(tool, name, 32768)
    assert "ascend-bfloat16" in codes(dry(f"model=sd3 platform=npu engine.dtype=bfloat16 {more}"))
    assert not codes(dry(f"model=sd3 platform=npu {more}"))
    assert "ascend-chip-unsupported" in codes(dry(f"model=smollm2 platform=npu {more}"))


@pytest.mark.parametrize(
    ("name", "total", "series"), [("910B4", 32768, "A2"), ("910B", 65536, "A2"), ("Ascend910", 65536, "A3")]
)
def test_later_chips_are_not_taken_for_the_first(tool, name, total, series):
    ascend(tool, name, total)
    assert dry("model=sd3 platform=npu").launch.hardware.device.series == series


def test_a_typed_910b_is_the_a2_and_says_so():
    judged = dry("model=smollm2 platform=npu platform.device=910B platform.devices=8")
    assert not codes(judged)
    assert "platform.device=910A" in finding(judged, "assumed-hardware").message


@pytest.mark.parametrize("name", ["Ascend960", "920X", "910D"])
def test_an_unknown_chip_stays_unknown(tool, name):
    ascend(tool, name, 262144)
    judged = dry("model=flux platform=npu")
    assert (judged.launch.hardware.device.series, judged.launch.hardware.device.memory_gib) == (None, 253)
    assert f"{name} is not a known" in finding(judged, "assumed-hardware").message


@pytest.mark.parametrize("mode", ["dry-run", "run"])
def test_output_that_is_not_understood_gives_no_part(tool, mode):
    tool("npu-smi", "NPU 0: a chip of next year\n")
    judged = dry("model=qwen2.5-vl-72b platform=npu parallel=single", mode)
    assert judged.launch.hardware.device.memory_gib is None
    assert "not detected" in finding(judged, "assumed-hardware").message


@pytest.mark.parametrize("memory", ["[Insufficient Permissions]", "81559"])
def test_a_mig_slice_has_the_memory_of_its_profile(tool, memory):
    tool("nvidia-smi", SLICED.format(memory=memory), LIST_SLICES)
    assert "memory-weights" in codes(dry("model=flux platform=cuda"))
    larger = dry("model=flux platform=cuda +env.CUDA_VISIBLE_DEVICES=MIG-33")
    assert (larger.verdict, larger.launch.hardware.device.memory_gib) == ("accept", 38)


@pytest.mark.parametrize("memory", ["[Insufficient Permissions]", "[N/A]"])
def test_memory_that_cannot_be_read_is_not_the_whole_cards(tool, memory):
    tool("nvidia-smi", SLICED.format(memory=memory))
    judged = dry("model=flux platform=cuda")
    assert judged.launch.hardware.device.memory_gib is None
    assert "platform.memory_gib" in finding(judged, "assumed-hardware").message


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("GB200", 4),
        ("GB300", 4),
        ("GH200", 1),
        ("GB10", 1),
        ("dgx_station_gb300", 1),
        ("Thor", 1),
        ("B200", 8),
    ],
)
def test_devices_in_the_usual_node(name, count):
    assert dry(f"model=smollm2 platform=cuda platform.device={name}").launch.hardware.total == count


@pytest.mark.parametrize(
    ("platform", "name", "gib"),
    [
        ("cuda", "H100 1g.10gb", 9.5),
        ("cuda", "NVIDIA A100-SXM4-40GB MIG 3g.20gb", 19),
        ("cuda", "GH200 624GB", 142.5),
        ("npu", "Atlas 300I Duo 96GB", 43.2),
        ("npu", "910C-128GB", 61.3),
        ("npu", "Atlas 800 A3", 61.3),
        ("npu", "ascend950dt_9582", 96),
    ],
)
def test_a_size_in_a_name_need_not_be_one_devices(platform, name, gib):
    assert device_named(platform, name).memory_gib == gib


def test_a_pcie_card_has_no_nvlink():
    assert device_named("cuda", "NVIDIA H100 PCIe").link_gbs < device_named("cuda", "H100").link_gbs / 4
