"""The verdict on engines behind a router."""

import shlex
from dataclasses import replace

import pytest
from helpers import codes, dry, finding

from launcher.cli.show.plan import headline
from launcher.config.compose import expand
from launcher.core.engine_check import EngineCheck
from launcher.judge import Policy, case_for, deep, judge

SMALL = "model=smollm2 platform=cuda"
LARGE = "model=qwen2.5-vl-72b platform=cuda platform.device=H200 platform.devices=32"
ASCEND = "model=smollm2 platform=npu"
DECODE_ARG, PREFILL_ARG = "+roles.decode.engine.args.", "+roles.prefill.engine.args."


def test_a_roles_fault_names_it_and_is_mended_there():
    found = finding(dry(f"{SMALL} roles.decode.parallel.tp=2"), "tp-heads")
    assert found.message.startswith("decode: ")
    assert found.overrides == ("roles.decode.parallel.tp=1",)


def test_a_shared_fault_is_said_once_and_mended_for_all():
    judgement = dry(f"{SMALL} parallel.tp=2 roles.decode.replicas=2")
    assert finding(judgement, "tp-heads").overrides == ("parallel.tp=1",)
    said = [(one.code, one.message) for one in judgement.findings]
    assert len(said) == len(set(said))


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        (f"{SMALL} platform.devices=2 serve.replicas=3", "too-few-devices"),
        (
            f"{SMALL} platform.devices=4 platform.nodes=2 scheduler=slurm parallel.tp=3 serve.replicas=3",
            "too-few-devices",
        ),
        (f"{LARGE} parallel=tp2 roles.decode.parallel.tp=1", "memory-context"),
        (f"{LARGE} roles.prefill.parallel.tp=16 roles.decode.parallel.tp=8", "pair-tp"),
        (f"{ASCEND} roles.decode.parallel.tp=3", "pair-tp"),
        (f"{ASCEND} roles.decode.parallel.pp=2", "pair-axis"),
        (f"{SMALL} roles.decode.engine.dtype=float16", "pair-cache-type"),
        (f"{SMALL} {PREFILL_ARG}kv-cache-dtype=fp8 {DECODE_ARG}kv-cache-dtype=fp8_e4m3", "pair-cache-type"),
        (f"{SMALL} {PREFILL_ARG}block-size=64 {DECODE_ARG}block-size=32", "pair-block-size"),
        (f"{SMALL} {DECODE_ARG}block-size=32 versions.vllm=0.11.0", "pair-block-size"),
        (
            f"{SMALL} {PREFILL_ARG}attention-backend=FLASH_ATTN {DECODE_ARG}attention-backend=TRITON_ATTN",
            "pair-settings",
        ),
        (f"model=smollm2 platform=cpu {PREFILL_ARG}block-size=32", "pair-block-size"),
        (f"{SMALL} {DECODE_ARG}served-model-name=other", "routed-flag"),
        (f"{SMALL} serve.replicas=2 +engine.args.headless=true", "routed-flag"),
        (f"{SMALL} serve.replicas=2 +router.args.port=1", "routed-setting"),
        (f"{SMALL} serve.replicas=2 roles.decode.replicas=1", "routing-unsupported"),
        ("model=qwen3-omni platform=cuda roles.decode.replicas=1", "routing-unsupported"),
        (f"{SMALL} serve.replicas=2 scheduler=slurm platform.nodes=3", "routed-nodes"),
    ],
)
def test_it_is_refused_with_a_fix_that_passes(overrides, code):
    judgement = dry(overrides)
    assert code in codes(judgement)
    fix = finding(judgement, code).overrides
    assert fix
    assert dry([*shlex.split(overrides), *fix]).verdict != "reject"


@pytest.mark.parametrize(
    "overrides",
    [
        f"{LARGE} roles.prefill.parallel.tp=8 roles.decode.parallel.tp=2",
        f"{LARGE} roles.prefill.parallel.tp=2 roles.decode.parallel.tp=8",
        f"{ASCEND} roles.prefill.parallel.tp=3",
        f"{SMALL} {DECODE_ARG}block-size=64",
        f"{SMALL} roles.decode.engine.dtype=bfloat16 roles.prefill.engine.max_model_len=1024",
        f"{SMALL} platform.devices=1 scheduler=kubernetes serve.replicas=20",
        "model=deepseek-r1-pd platform=cuda scheduler=slurm",
        "model=deepseek-r1-pd platform=npu scheduler=slurm",
    ],
)
def test_a_working_launch_is_not_refused(overrides):
    judgement = dry(overrides)
    assert not codes(judgement)
    assert not any(code.startswith("pair-") for code in codes(judgement, "warning"))


def test_roles_on_two_releases_are_refused():
    images = "engine.image=vllm/vllm-openai:v0.30.0 roles.decode.engine.image=vllm/vllm-openai:v0.28.0"
    assert finding(dry(f"{SMALL} {images}"), "pair-release").overrides == ("roles.decode.engine.image=null",)


def test_auto_gives_each_engine_its_share():
    launch = dry(f"{LARGE} platform.devices=8 parallel=auto serve.replicas=2").launch
    assert launch.layout == "2 x tp4"


def test_deep_asks_the_engine_about_each_role(monkeypatch):
    def answered(launch, case):
        refused = EngineCheck(status="refused", message="no", where="here", engine="vllm")
        return replace(
            launch, engine_check=refused if launch.args.get("seed") else EngineCheck(status="passed")
        )

    monkeypatch.setattr(deep, "with_engine_check", answered)
    (point,) = expand(f"{SMALL} {DECODE_ARG}seed=1".split())
    judgement = judge(case_for(point, {}), Policy(deep=True))
    assert finding(judgement, "engine-refused").message.startswith("decode: vllm says: no")
    assert judgement.launch.engine_check.status == "refused"


@pytest.mark.parametrize(
    "overrides", ["scheduler=kubernetes", "roles.prefill.engine.image=vllm/vllm-openai:v0.29.0"]
)
def test_unequal_releases_are_mended_with_the_image_that_a_role_names(overrides):
    given = f"{SMALL} roles.decode.engine.image=vllm/vllm-openai:v0.30.0 {overrides}".split()
    judgement = dry(given)
    assert judgement.verdict == "reject"
    mended = dry([*given, *finding(judgement, "pair-release").overrides])
    assert mended.verdict != "reject"
    assert {role.image for role in mended.launch.roles.values()} == {"vllm/vllm-openai:v0.30.0"}


def test_engines_that_do_not_fit_say_how_many_nodes_would_hold_them():
    judgement = dry(f"{SMALL} scheduler=slurm platform.devices=2 roles.decode.replicas=4")
    assert "they need 3 such nodes" in finding(judgement, "too-few-devices").fix


def test_the_headline_counts_pods_and_claims_no_whole_nodes():
    judgement = dry(f"{SMALL} scheduler=kubernetes serve.replicas=3")
    assert headline(judgement).plain.endswith("3 x single, 3 x H200 in 3 pods")
