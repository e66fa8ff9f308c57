"""The host's memory: what a node needs, and what this machine allows."""

from dataclasses import replace

import pytest
from helpers import dry
from msgspec import structs

from launcher.facts import host
from launcher.judge.catalogue import reports_of
from launcher.memory.host import host_gib

pytestmark = pytest.mark.usefixtures("own_cache")
GIB = 2**30


def needed(words):
    return host_gib(dry(f"platform=cuda {words}").launch)


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    def limit(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(host, "swap_gib", lambda: 0)
    return limit


def test_every_xdit_rank_of_a_node_loads_the_pipeline():
    flux = "model=flux backend=xdit"
    assert 4 * 31.3 < needed(f"{flux} parallel=usp4") < 4 * 40
    assert needed(f"{flux} parallel=usp8 platform.nodes=2") == needed(f"{flux} parallel=usp4")
    assert needed(f"{flux} engine.dtype=float32") > 2 * 31.3
    assert needed("model=flux model.path=/far/flux2") is None


def test_diffusers_ranks_share_the_files_but_not_what_they_change():
    shared = needed("model=flux parallel=usp4")
    assert 31.3 < shared < 2 * 31.3
    assert needed("model=flux parallel=usp4 engine.offload=group") == shared
    assert needed("model=flux parallel=usp4 engine.offload=group engine.quantization=fp8") > shared + 30


def test_vllm_keeps_on_the_host_only_what_it_is_told_to():
    plain = needed("model=deepseek-r1")
    assert plain < 100
    assert needed("model=deepseek-r1 +engine.args.cpu-offload-gb=10") == plain + 80
    assert needed("model=deepseek-r1 +engine.args.kv-offloading-size=64") == plain + 64
    assert needed("model=deepseek-r1 +engine.args.enable-sleep-mode=true") > 600


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/memory.max": GIB // 2, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": GIB // 2}),
    ],
)
def test_the_limit_is_that_of_any_group_above(cgroup, membership, files):
    cgroup(membership, files)
    assert host.memory_limit_gib() == 0.5


@pytest.mark.parametrize(
    ("words", "detected", "expected"),
    [
        ("model=flux backend=xdit engine.offload=model", True, ["error"]),
        ("model=flux engine.offload=model engine.quantization=fp8", True, ["error"]),
        ("model=flux engine.offload=model", True, ["warning"]),
        ("model=flux engine.offload=sequential", True, ["warning"]),
        ("model=flux backend=xdit parallel=usp2", True, ["warning"]),
        ("model=flux parallel=usp2", True, ["note"]),
        ("model=deepseek-r1 +engine.args.cpu-offload-gb=10", True, ["error"]),
        ("model=flux", True, ["note"]),
        ("model=deepseek-r1", True, []),
        ("model=flux engine.offload=model rehearse=true", True, []),
        ("model=flux engine.offload=model", False, []),
    ],
)
def test_only_private_copies_on_this_machine_refuse(cgroup, words, detected, expected):
    cgroup("0::/", {"memory.max": GIB})
    launch = dry(f"platform.device=H200 {words}").launch
    launch = replace(launch, hardware=structs.replace(launch.hardware, detected=detected))
    assert [problem.severity for code, problem in reports_of(launch) if code == "memory-host"] == expected
