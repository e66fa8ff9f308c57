import pytest
from helpers import codes, dry

from launcher.core.spec import Parallel, PlatformSpec, RunSpec
from launcher.facts import detect
from launcher.facts.detect import inventory
from launcher.facts.devices import device_named, parts
from launcher.facts.hardware import detect_platform, find_hardware

pytestmark = pytest.mark.usefixtures("own_cache")
TWO_H100 = (
    "0, GPU-aaaa-1, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0\n"
    "1, GPU-bbbb-2, 81559, 20480, 570.86, NVIDIA H100 80GB HBM3, 9.0\n"
)
HEAD = "| npu-smi 25.2.0   Version: 25.2.0 |\n| NPU Name | Health | Power(W) Temp(C) Hugepages-Usage(page)|\n"
PROCESSES = (
    "| NPU Chip | Process id | Process name | Process memory(MB) |\n| 0 0 | 77 | python3 | 12 / 17 |\n"
)
A2 = """
| 4     910B2C  | OK           | 91.3   33     0    / 0      |
| 0             | 0000:5A:00.0 | 0      0 / 0  3400 / 65536  |
+===============+==============+=============================+
| 5     910B2C  | Alarm        | 88.1   32     0    / 0      |
| 0             | 0000:19:00.0 | 0      0 / 0  59196/ 65536  |
"""
A3 = """
| 0  Ascend910  | OK           | 178.5  36     0    / 0      |
| 0  0          | 0000:9D:00.0 | 0      0 / 0  3400 / 65536  |
| 0  Ascend910  | OK           | -      36     0    / 0      |
| 1  1          | 0000:9F:00.0 | 0      0 / 0  59196/ 65536  |
"""
DUO = """
| 32   310P3    | OK           | NA     53     7210 / 7210   |
| 0    0        | 0000:3B:00.0 | 0      1610 / 21527         |
| 1    1        | 0000:3C:00.0 | 12     1543 / 21527         |
"""


def hardware(name="cuda", here=False, env=None, scheduler="local", **fields):
    return find_hardware(
        RunSpec(platform=PlatformSpec(name, **fields), env=env or {}, scheduler=scheduler), here
    )


@pytest.mark.parametrize(
    ("platform", "spelling", "name"),
    [
        ("cuda", "NVIDIA A100-SXM4-80GB", "A100-80GB"),
        ("cuda", "a100_40g", "A100-40GB"),
        ("cuda", "NVIDIA A100 80GB PCIe", "A100-80GB"),
        ("cuda", "NVIDIA H100 80GB HBM3", "H100"),
        ("cuda", "NVIDIA H100 NVL", "H100-NVL"),
        ("cuda", "Tesla V100-SXM2-32GB", "V100-32GB"),
        ("cuda", "Tesla V100S-PCIE-32GB", "V100-32GB"),
        ("cuda", "NVIDIA A10G", "A10G"),
        ("cuda", "A10-24GB", "A10"),
        ("cuda", "NVIDIA GeForce RTX 4090 D", "RTX-4090"),
        ("cuda", "5090", "RTX-5090"),
        ("cuda", "NVIDIA H20-3e", "H20-141GB"),
        ("cuda", "NVIDIA GH200 480GB", "GH200-96GB"),
        ("cuda", "NVIDIA GH200 144G HBM3e", "GH200-144GB"),
        ("cuda", "NVIDIA RTX 6000 Ada Generation", "RTX-6000-Ada"),
        ("cuda", "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX-PRO-6000"),
        ("cuda", "DGX Spark", "GB10"),
        ("npu", "Ascend910B3", "910B3"),
        ("npu", "910B4-1", "910B4-1"),
        ("npu", "910b4-32G", "910B4"),
        ("npu", "Atlas 800I A3", "910C"),
        ("npu", "Ascend910_9391", "910C"),
        ("npu", "310P3-48GB", "310P-48GB"),
    ],
)
def test_usual_spellings(platform, spelling, name):
    assert device_named(platform, spelling).name == name


@pytest.mark.parametrize("platform", ["cuda", "npu"])
def test_every_part_is_found_by_its_own_name(platform):
    assert [device_named(platform, part.name) for part in parts(platform)] == parts(platform)


@pytest.mark.parametrize(
    ("platform", "name", "sizes"),
    [
        ("cuda", "A100", (39.5, 79.2)),
        ("cuda", "V100", (15.8, 31.7)),
        ("npu", "310P", (21, 43.2)),
    ],
)
def test_an_ambiguous_name_takes_the_larger_size_and_says_so(platform, name, sizes):
    found = hardware(platform, device=name, devices=1)
    assert (found.device.smaller_gib, found.device.memory_gib) == sizes
    assert "larger is assumed" in found.notes[0]


def test_a_size_in_the_name_is_believed():
    assert device_named("cuda", "RTX-4090-48GB").memory_gib == pytest.approx(47.5, abs=0.1)


def test_formats_follow_the_generation():
    assert "bfloat16" not in device_named("cuda", "T4").formats + device_named("npu", "310P").formats
    assert "fp8" not in device_named("cuda", "A100").formats + device_named("npu", "910C").formats
    assert "fp8" in set(device_named("cuda", "L4").formats) & set(device_named("npu", "950").formats)


def test_an_unknown_part_is_noted_or_described():
    unknown = hardware(device="H2000", devices=1)
    assert unknown.device.memory_gib is None
    assert "the nearest is H200" in unknown.notes[0]
    described = hardware(device="X1", devices=1, memory_gib=50, capability=8.6)
    assert (described.device.memory_gib, described.notes) == (50, ())
    assert "bfloat16" in described.device.formats


def test_without_devices_a_dry_run_assumes_and_a_real_run_finds_none(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert (hardware().device.name, hardware().total, hardware().absent) == ("H200", 8, None)
    assert "8 x 910B2" in hardware("npu").notes[0]
    assert hardware(here=True).absent == "nvidia-smi is not on PATH"
    assert detect_platform() == "cpu"


def test_on_cpu_a_device_is_a_process():
    assert find_hardware(RunSpec(parallel=Parallel(ulysses=4)), True).total == 4
    assert hardware("cpu", devices=2).total == 2


def test_nvidia_cards_are_read(tool):
    tool("nvidia-smi", TWO_H100)
    found = hardware()
    assert (found.detected, found.ids, found.device.capability) == (True, ("0", "1"), 9.0)
    assert (found.device.memory_gib, found.free_gib[1]) == (79.2, 20)
    assert (inventory("cuda").driver, detect_platform()) == ("570.86", "cuda")


def test_other_hardware_is_not_taken_for_this_machines(tool):
    tool("nvidia-smi", TWO_H100)
    assert hardware(device="A10").device.name == "A10"
    assert not hardware(scheduler="slurm").detected
    assert (hardware(devices=8).total, hardware(devices=8).device.name) == (8, "H100")
    assert hardware(devices=8, here=True).total == 2
    assert "this machine has H100" in hardware(device="A10", here=True).notes[0]


@pytest.mark.parametrize(
    ("listed", "ids"),
    [
        ("1", ("1",)),
        (" 1, 0", ("1", "0")),
        ("", ()),
        ("-1", ()),
        ("0,7,1", ("0",)),
        ("GPU-bbbb", ("GPU-bbbb",)),
    ],
)
def test_visible_devices(tool, monkeypatch, listed, ids):
    tool("nvidia-smi", TWO_H100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert hardware().ids == ids
    assert hardware(env={"CUDA_VISIBLE_DEVICES": "0"}).ids == ("0",)


def test_a_mig_slice_has_unknown_memory(tool):
    tool("nvidia-smi", TWO_H100)
    found = hardware(env={"CUDA_VISIBLE_DEVICES": "MIG-cccc-3"})
    assert (found.ids, found.device.memory_gib) == (("MIG-cccc-3",), None)


def test_an_old_driver_and_shared_memory(tool):
    refuse = 'case "$1" in *compute_cap*) echo "not a valid field"; exit 2;; esac'
    tool("nvidia-smi", "0, GPU-a, [N/A], [N/A], 470.1, NVIDIA GB10\n", refuse)
    assert (hardware().device.memory_gib, hardware().device.capability) == (121.7, 12.1)


def test_a_broken_driver_is_absent_hardware(tool):
    tool("nvidia-smi", "", "echo 'cannot communicate with the driver'; exit 9")
    assert "cannot communicate" in hardware(here=True).absent


def test_a_tool_that_hangs_refuses_nothing(tool, monkeypatch):
    monkeypatch.setattr(detect, "TIMEOUT_SECONDS", 0.05)
    tool("nvidia-smi", "", "exec sleep 60")
    assert hardware(here=True).absent is None
    assert "no answer" in hardware(here=True).notes[0]


@pytest.mark.parametrize(("rows", "series", "gib"), [(A2, "A2", 61), (A3, "A3", 61), (DUO, "310P", 21)])
def test_ascend_chips_are_read(tool, rows, series, gib):
    tool("npu-smi", HEAD + rows + PROCESSES)
    found = hardware("npu", here=True)
    assert (found.ids, found.device.series, found.device.memory_gib) == (("0", "1"), series, gib)


def test_the_doctor_gets_health_and_free_memory(tool):
    tool("npu-smi", HEAD + A2)
    found = inventory("npu")
    assert [(card.health, round(card.free_gib)) for card in found.cards] == [("OK", 61), ("Alarm", 6)]
    assert found.driver == "25.2.0"


def test_memory_in_use_warns_only_for_the_devices_taken(tool):
    tool("nvidia-smi", TWO_H100)
    assert "memory-in-use" in codes(dry("model=flux platform=cuda parallel=usp2"), "warning")
    assert "memory-in-use" not in codes(dry("model=flux platform=cuda"), "warning")
