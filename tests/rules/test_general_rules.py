import pytest
from helpers import check, codes, dry, finding, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.cli.show.rules import reference
from launcher.config.compose import groups
from launcher.core.tables import CONF
from launcher.facts.detect import Card, Inventory
from launcher.judge.catalogue import all_rules
from launcher.runs.run import planned

FLUX = "model=flux platform=cuda "


@pytest.mark.parametrize(
    ("code", "refused", "accepted"),
    [
        ("too-few-devices", "parallel=usp8 platform.devices=4", "parallel=usp4 platform.devices=4"),
        (
            "too-few-devices",
            "parallel=usp4 +env.CUDA_VISIBLE_DEVICES=2,3",
            "parallel=usp2 +env.CUDA_VISIBLE_DEVICES=2,3",
        ),
        ("ranks-per-node", "parallel=usp4 platform.nodes=3", "parallel=usp4 platform.nodes=2"),
        ("ulysses-heads", "parallel.ulysses=5", "parallel.ring=5"),
        ("diffusion-tp-heads", "parallel.tp=5", "parallel.tp=4"),
        ("image-size", "image.width=1000", "image.width=1008"),
        ("axis-unsupported", "parallel.pp=2", "parallel.pipefusion=2"),
        ("axis-unsupported", "model=sd3 parallel=usp2 backend=diffusers", "model=sd3 parallel=usp2"),
        ("backend-unsupported", "backend=xdit platform=cpu", "backend=diffusers platform=cpu"),
        ("workload-unsupported", "backend=xdit workload=serve", "workload=serve"),
        ("setting-unused", "engine.cudagraph_mode=FULL", "engine.dtype=float16"),
        ("visible-devices", "+env.CUDA_VISIBLE_DEVICES=1,1", "+env.CUDA_VISIBLE_DEVICES=1,0"),
        ("device-platform", "platform.device=910B2", "platform.device=H100"),
        ("host-invalid", "model=smollm2 serve.host=127.0.0.1:80", "model=smollm2 serve.host=::1"),
        (
            "request-length",
            "model=smollm2 workload=bench bench.input_tokens=9000",
            "model=smollm2 workload=bench",
        ),
        ("request-length", "model=smollm2 prompts=a text.max_tokens=9000", "model=smollm2 prompts=a"),
        (
            "flag-range",
            "model=smollm2 +engine.args.gpu-memory-utilization=90",
            "model=smollm2 +engine.args.port=0",
        ),
        (
            "flag-range",
            "model=smollm2 +engine.args.max-model-len=0",
            "model=smollm2 +engine.args.max-model-len=-1",
        ),
        ("env-name", "'+env.A B=1'", "+env.A_B=1"),
    ],
)
def test_a_refusal_its_fix_and_its_neighbour(code, refused, accepted):
    judgement = dry(FLUX + refused)
    assert code in codes(judgement)
    assert not codes(dry([*judgement.case.overrides, *finding(judgement, code).overrides]))
    assert not codes(dry(FLUX + accepted))


def test_ranks_sit_on_the_visible_devices_in_their_groups():
    plan = plan_of(dry(FLUX + "parallel=usp2_ring2 +env.CUDA_VISIBLE_DEVICES=7,5,3,1"))
    assert [(rank.device, rank.place["ring"], rank.place["ulysses"]) for rank in plan.ranks] == [
        ("7", 0, 0),
        ("5", 0, 1),
        ("3", 1, 0),
        ("1", 1, 1),
    ]


@pytest.mark.parametrize(
    "command", ["vllm serve m -tp 16", "xdit --model FLUX.1-dev --ring_degree 16 --prompt a"]
)
def test_a_pasted_command_is_not_refused_for_an_assumed_count(command):
    assert check(command).verdict == "warn"
    assert check(command, "platform=cuda platform.devices=8").verdict == "reject"


def test_the_other_platforms_variable_is_warned_of_once():
    judgement = dry("model=smollm2 platform=npu +env.CUDA_VISIBLE_DEVICES=3")
    assert codes(judgement, "warning") == {"visible-devices"}


def test_an_unhealthy_device_is_warned_of_where_it_is_used(monkeypatch):
    cards = (Card(0, "910B2"), Card(1, "910B2", health="Critical"), Card(2, "910B2"))
    monkeypatch.setattr("launcher.facts.hardware.inventory", lambda _: Inventory(cards))
    assert dry("model=flux platform=npu").verdict == "accept"
    warned = finding(dry("model=flux platform=npu parallel=usp2"), "device-unhealthy")
    assert warned.overrides == ("+env.ASCEND_RT_VISIBLE_DEVICES='0,2'",)


DEGREE = st.sampled_from([1, 1, 1, 1, 1, 2, 2, 3, 4, 8, 16])
LAUNCHES = st.fixed_dictionaries(
    {
        "model": st.sampled_from([name for name in groups()["model"] if name not in ("hf", "pipeline")]),
        "platform": st.sampled_from(["cuda", "npu", "cpu"]),
    },
    optional={
        **{f"parallel.{axis}": DEGREE for axis in ("tp", "dp", "pp", "dcp", "pcp", "ulysses", "ring", "cfg")},
        "parallel.ep": st.sampled_from(["true", "false"]),
        "backend": st.sampled_from(["diffusers", "vllm", "vllm-omni", "xdit"]),
        "platform.nodes": st.sampled_from([1, 2]),
        "platform.device": st.sampled_from(["T4", "A100-40GB", "H100", "310P", "910B4", "910C"]),
        "engine.cudagraph_mode": st.sampled_from(["FULL", "PIECEWISE", "FULL_DECODE_ONLY"]),
        "versions.vllm": st.sampled_from(["0.11.0", "0.16.0", "0.23.0", "0.30.0"]),
        "scheduler": st.sampled_from(["local", "slurm", "kubernetes"]),
    },
)


@settings(max_examples=120)
@given(LAUNCHES)
def test_a_findings_overrides_clear_it_and_what_passes_has_a_plan(launch):
    words = [f"{key}={value}" for key, value in launch.items()]
    judgement = dry(words)
    for one in judgement.findings:
        assert one.severity == "note" or one.fix
        if one.overrides:
            mended = dry([*words, *one.overrides])
            assert one.code not in codes(mended) | codes(mended, "warning")
    assert planned(judgement).entry()["status"] == ("refused" if codes(judgement) else "planned")


def test_every_rule_explains_itself_in_the_reference():
    assert all(rule.explanation for rule in all_rules().values())
    assert (CONF.parent / "docs/rules.md").read_text() == reference(), "run `make docs`"
