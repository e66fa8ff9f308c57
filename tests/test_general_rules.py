import pytest
from helpers import codes, dry, finding, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.config.compose import groups
from launcher.execution.run import planned
from launcher.rules import all_rules
from launcher.show.rules import reference
from launcher.tables import CONF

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
        ("workload-unsupported", "backend=diffusers workload=serve", "workload=serve"),
        ("setting-unused", "engine.cudagraph_mode=FULL", "engine.dtype=float16"),
        ("visible-devices", "+env.CUDA_VISIBLE_DEVICES=1,1", "+env.CUDA_VISIBLE_DEVICES=1,0"),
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


DEGREE = st.sampled_from([1, 1, 1, 1, 1, 2, 2, 3, 4, 8, 16])
LAUNCHES = st.fixed_dictionaries(
    {
        "model": st.sampled_from([name for name in groups()["model"] if name != "hf"]),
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


@settings(max_examples=300)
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
