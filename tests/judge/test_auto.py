"""parallel=auto keeps the output as it is, and refuses nothing that fits."""

import pytest
import yaml
from helpers import codes, dry, plan_of

from launcher.judge import Policy
from launcher.judge.layouts import ranked

pytestmark = pytest.mark.usefixtures("own_cache")


def ranking(overrides):
    case = dry(f"{overrides} parallel=auto").case
    return ranked(case, Policy())


def notes(judgement):
    return " ".join(one.message for one in judgement.findings if one.severity == "note")


@pytest.mark.parametrize("model", ["flux", "sd3"])
@pytest.mark.parametrize("part", ["RTX-4090", "RTX-4080", "L40S"])
@pytest.mark.parametrize("count", [2, 4])
def test_pipefusion_is_never_chosen_or_listed(model, part, count):
    asked = f"model={model} platform.device={part} platform.devices={count}"
    auto = dry(f"{asked} parallel=auto")
    assert (auto.verdict, auto.launch.parallel.pipefusion) == ("accept", 1)
    assert {one.judgement.launch.parallel.pipefusion for one in ranking(asked)} == {1}


def test_pipefusion_that_was_asked_for_is_kept_and_marked():
    auto = dry("model=flux platform.device=RTX-4090 platform.devices=4 parallel=auto parallel.pipefusion=2")
    assert auto.launch.parallel.pipefusion == 2
    assert "changes the picture" in notes(auto)


@pytest.mark.parametrize(
    ("asked", "offload"),
    [
        ("model=flux platform.device=H100 platform.devices=1", "none"),
        ("model=flux platform.device=RTX-4090 platform.devices=1", "model"),
        ("model=qwen-image platform.device=RTX-4090 platform.devices=1", "group"),
        ("model=qwen-image platform.device=RTX-4090 platform.devices=2", "encoder"),
        ("model=qwen-image platform.device=RTX-4090 platform.devices=4", "encoder"),
        ("model=flux platform.device=RTX-4090 platform.devices=4", "none"),
        ("model=flux platform.device=RTX-4090 platform.devices=1 engine.quantization=fp8", "encoder"),
        ("model=flux platform.device=RTX-3080 platform.devices=1 backend=xdit", "sequential"),
    ],
)
def test_it_offloads_only_as_much_as_it_must_and_says_so(asked, offload):
    auto = dry(f"{asked} parallel=auto")
    assert (auto.verdict, auto.launch.spec.engine.offload) == ("accept", offload)
    assert (f"engine.offload={offload}" in notes(auto)) == (offload != "none")
    assert dry(ranking(asked)[0].judgement.case.overrides).launch.spec == auto.launch.spec


def test_it_does_not_offload_against_the_users_word():
    asked = "model=flux platform.device=RTX-4090 platform.devices=1 parallel=auto engine.offload=none"
    assert codes(dry(asked)) == {"no-layout-fits"}


@pytest.mark.parametrize(
    ("part", "count"),
    [("H200", 1), ("B200", 1), ("GB10", 1), ("950PR", 1), ("910B2", 2), ("L40S", 4), ("910B4", 8)],
)
def test_omni_stages_are_fitted_to_the_devices(part, count):
    asked = f"model=qwen3-omni platform.device={part} platform.devices={count}"
    auto = dry(f"{asked} parallel=auto")
    assert "memory-tight" not in codes(auto, "warning")
    shares = dict.fromkeys(range(count), 0)
    for stage in yaml.safe_load(plan_of(auto).files["deploy.yaml"])["stages"]:
        for device in stage["devices"].split(","):
            shares[int(device)] += stage["gpu_memory_utilization"]
    assert max(shares.values()) <= 1
    assert ranking(asked)[0].judgement.launch.spec.stages == auto.launch.spec.stages


def test_one_device_needs_no_auto_and_a_users_share_is_kept():
    judgement = dry(
        "model=qwen3-omni platform.device=H200 platform.devices=1 stages.talker.memory_fraction=0.3"
    )
    assert (judgement.verdict, judgement.launch.spec.stages["talker"].memory_fraction) == ("accept", 0.3)
    assert "the talker takes 0.3 of device 0" in notes(judgement)


def test_the_bundled_stages_stay_where_they_fit():
    auto = dry("model=qwen3-omni platform.device=H100 platform.devices=2 parallel=auto")
    stages = auto.launch.spec.stages.values()
    assert [(one.devices, one.memory_fraction) for one in stages] == [((0,), 0.9), ((1,), 0.6), ((1,), 0.1)]
