"""A finding's overrides, appended to the command, give a launch that is not refused."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import cases_of, codes, finding
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.config.compose import expand
from launcher.judge import Policy, case_for, judge
from launcher.judge.fixes.search import TRIALS_IN_ALL
from launcher.pasted.shell import read_script

MODELS = ["flux", "qwen-image", "sd3", "qwen3-omni", "deepseek-r1", "deepseek-r1-w4a16", "qwen2.5-vl-72b"]
PARTS = ["T4", "RTX-4090", "L40S", "A100-80GB", "H100", "H200", "GB10", "310P", "910B4", "910B2", "950PR"]
LAYOUTS = ["", "parallel=auto", "parallel=single", "parallel=tp2", "parallel=tp4", "parallel=tp8_dcp8"]
LAYOUTS += ["parallel=usp4", "parallel=dp4_tp4_ep", "parallel.tp=3", "parallel.cfg=2", "parallel.pp=2"]
FAULTS = ["", "", "engine.offload=model", "engine.dtype=bfloat16", "engine.cudagraph_mode=FULL"]
COMMANDS = [
    "vllm serve Qwen/Qwen2.5-VL-72B-Instruct -tp 3 --swap-space 4",
    "vllm serve deepseek-ai/DeepSeek-R1 -tp 8 -dcp 8 -cc.cudagraph_mode=FULL",
    "vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni -tp 2",
    "vllm serve Qwen/Qwen-Image --omni --usp 5",
    "xdit --model FLUX.1-dev --ulysses_degree 2 --use_cfg_parallel --prompt fox",
]
QWEN_VL = "model=qwen2.5-vl-72b versions.vllm=0.30.0 platform.device=H200 platform.devices=8"


def judged(words, script=None, **policy):
    (point,) = expand(shlex.split(words))
    if script:
        return judge(cases_of(read_script(script, Path()), point)[0], Policy("check", **policy))
    return judge(case_for(point, {}), Policy(**policy))


def assert_every_fix_passes(words, script=None, **policy):
    first = judged(words, script, **policy)
    for overrides in {one.overrides for one in first.findings if one.overrides}:
        mended = judged(f"{words} {shlex.join(overrides)}", script, **policy)
        assert mended.verdict != "reject", (words, script, overrides)
        assert mended.launch.parallel.pipefusion <= first.launch.parallel.pipefusion
        if "platform.devices" in words:
            assert mended.launch.hardware.total <= first.launch.hardware.total
            assert mended.launch.hardware.device == first.launch.hardware.device
    for advice in {text for one in first.findings for text in re.findall(r"\((platform\..*?)\)", one.fix)}:
        assert judged(f"{words} {advice}", script, **policy).verdict != "reject", (words, script, advice)
    return first


hardware = st.builds(
    "platform.device={} platform.devices={}".format, st.sampled_from(PARTS), st.sampled_from([1, 2, 3, 4, 8])
)


@settings(max_examples=60)
@given(st.sampled_from(MODELS), hardware, st.sampled_from(LAYOUTS), st.sampled_from(FAULTS), st.booleans())
def test_every_fix_of_a_config_passes(model, devices, layout, fault, strict):
    assert_every_fix_passes(f"model={model} {devices} {layout} {fault}", strict=strict)


@settings(max_examples=20)
@given(st.sampled_from(COMMANDS), hardware)
def test_every_fix_of_a_pasted_command_passes(script, devices):
    assert_every_fix_passes(devices, script)


@pytest.mark.parametrize(
    "words",
    [
        "model=qwen-image platform.device=rtx4090 platform.devices=2 parallel=tp4",
        "model=qwen-image platform.device=rtx4090 platform.devices=2 parallel=auto engine.offload=none",
        "model=qwen2.5-vl-72b platform.device=H100 platform.devices=3",
        "model=qwen2.5-vl-72b platform.device=H100 platform.devices=2 versions.vllm=0.30.0",
        "model=qwen3-omni platform.device=910B4 platform.devices=8",
        f"{QWEN_VL} parallel.tp=3 +engine.args.nope=1 +engine.args.swap-space=4",
        f"{QWEN_VL} parallel=auto +engine.args.nope=1",
    ],
)
def test_options_are_chained_and_every_error_gets_the_chain(words):
    errors = [one for one in assert_every_fix_passes(words).findings if one.severity == "error"]
    assert errors and all(one.overrides for one in errors)


def test_a_warning_of_a_refused_launch_gets_overrides_for_the_errors_too():
    words = f"{QWEN_VL} +engine.args.nope=1 +env.ASCEND_RT_VISIBLE_DEVICES=0,1,2,3"
    assert "~engine.args.nope" in finding(assert_every_fix_passes(words), "visible-devices").overrides


def test_an_ignored_error_is_left_alone():
    words = f"{QWEN_VL} parallel.tp=3 +engine.args.nope=1"
    overrides = finding(assert_every_fix_passes(words, ignore=("flag-unknown",)), "tp-heads").overrides
    assert overrides and "~engine.args.nope" not in overrides


@pytest.mark.parametrize(
    ("words", "places"),
    [
        ("model=qwen3-omni platform.device=H100 platform.devices=1", ["2 x H100", "1 x H200"]),
        ("model=deepseek-r1 platform.device=H100 platform.devices=8", ["2 nodes of 8 x H100", "8 x H200"]),
        ("model=deepseek-r1 platform=npu platform.nodes=1", ["2 nodes of 8 x 910B2"]),
    ],
)
def test_where_no_setting_passes_it_names_hardware_and_offers_none(words, places):
    errors = [one for one in assert_every_fix_passes(words).findings if one.severity == "error"]
    assert errors and not any(one.overrides for one in errors)
    assert all(place in errors[0].fix for place in places)
    assert "share" not in errors[0].fix


def test_beside_an_error_with_no_fix_the_advice_says_what_is_left():
    refused = judged("model=smollm2 platform.device=910A")
    assert codes(refused) == {"ascend-bfloat16", "ascend-chip-unsupported"}
    partial = finding(refused, "ascend-bfloat16")
    assert not partial.overrides
    assert "engine.dtype=float16" in partial.fix and "leaves ascend-chip-unsupported" in partial.fix


def test_the_search_is_bounded(monkeypatch):
    from launcher import judge as module

    trials, tried = [], module._tried
    monkeypatch.setattr(module, "_tried", lambda *given: trials.append(given) or tried(*given))
    unknown = " ".join(f"+engine.args.nope{number}=1" for number in range(12))
    judged(f"{QWEN_VL} platform.device=T4 platform.devices=1 parallel.tp=3 {unknown}")
    assert 0 < len(trials) <= 2 * TRIALS_IN_ALL
