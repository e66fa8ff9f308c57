"""Our xDiT worker on real xfuser 0.7 and gloo: each plan's own job is rehearsed against stock diffusers."""

import json
import math

import pytest
from helpers import dry, plan_of
from workers.jobs import Outcome, request, run_together, write_job

AXES = ("dp", "tp", "cfg", "ulysses", "ring", "pipefusion")
LAYOUTS = [("dp",), ("tp",), ("ulysses",), ("ring",), ("pipefusion",), ("tp", "dp"), ("ulysses", "ring")]
LAYOUTS += [("pipefusion", "ulysses"), ("pipefusion", "ring"), ("pipefusion", "tp")]
CASES = [(family, axes) for family in ("flux", "sd3") for axes in LAYOUTS]
CASES += [("sd3", ("cfg",)), ("sd3", ("cfg", "ulysses")), ("sd3", ("cfg", "pipefusion"))]
REQUESTS = [request(["a cat", "一只猫"], 64, 48, steps=3), request(["a dog"], 128, 32, guidance=0.0)]


def name_of(case):
    return "-".join([case[0], *case[1]])


def planned_job(family, axes):
    degrees = " ".join(f"parallel.{axis}=2" for axis in axes)
    short_text = "+engine.args.max_sequence_length=32" * (family == "flux")
    plan = plan_of(dry(f"model={family} platform=cuda backend=xdit {degrees} {short_text}"))
    return plan, json.loads(plan.files["job.json"])


@pytest.fixture(scope="module")
def outcomes(engines, tmp_path_factory):
    root, by_size = tmp_path_factory.mktemp("xdit"), {}
    jobs = {name_of(case): planned_job(*case)[1] for case in CASES}
    jobs["tp-with-ulysses"] = jobs["sd3-tp"] | {"parallel": {"tp": 2, "ulysses": 2}}
    jobs["uneven-text"] = jobs["flux-ulysses"] | {"args": {"max_sequence_length": 31}}
    jobs["cut"] = jobs["flux-ulysses"]
    for name, job in jobs.items():
        folder = write_job(
            root / name, job["family"], job["parallel"], REQUESTS, args=job["args"], cut=name == "cut"
        )
        by_size.setdefault(math.prod(job["parallel"].values()), []).append(folder)
    engine = engines["xfuser"]
    for processes, folders in by_size.items():
        run_together(processes, folders, "xdit_worker_on_cpu", python=engine.python, env=engine.settings)
    return {name: Outcome(root / name) for name in jobs}


@pytest.mark.parametrize("name", [name_of(case) for case in CASES])
def test_a_layout_gives_the_image_of_one_process(outcomes, name):
    outcome = outcomes[name]
    assert outcome.read("error") == []
    assert [event["distance"] <= 2 for event in outcome.events("rehearsal")] == [True, True]
    assert len(outcome.events("output")) == 3
    assert len(outcome.events("step")) == 2 * 3 + 2


@pytest.mark.parametrize("name", ["flux-tp", "sd3-tp"])
def test_tp_really_splits_something(outcomes, name):
    assert all("allreduce_" in seen.split() for seen in outcomes[name].read("collectives"))


@pytest.mark.parametrize("name", ["cut", "tp-with-ulysses", "uneven-text"])
def test_a_cut_exchange_and_the_layouts_that_we_refuse_give_a_wrong_picture(outcomes, name):
    assert [event["passed"] for event in outcomes[name].events("rehearsal")] == [False]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_xfusers_own_config_resolves_a_plan_to_our_degrees(xfuser_judge, case):
    plan, job = planned_job(*case)
    processes = next(int(word.partition("=")[2]) for word in plan.processes[0].argv if "nproc" in word)
    flags = {"dp": "data_parallel", "tp": "tensor_parallel", "pipefusion": "pipefusion_parallel"}
    words = [
        "--use_cfg_parallel" if axis == "cfg" else f"--{flags.get(axis, axis)}_degree={degree}"
        for axis, degree in job["parallel"].items()
        if degree > 1
    ]
    verdict = xfuser_judge(["--model", job["model"], *words], processes=processes)
    assert verdict.accepted, verdict.error
    assert {axis: getattr(verdict, axis) for axis in AXES} == job["parallel"]
