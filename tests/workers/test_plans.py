"""Each plan gives the pass of one process, and the launcher's table says what the libraries have."""

import json
import runpy
from pathlib import Path

import pytest
from workers.jobs import run_forked

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TABLE = json.loads((ROOT / "conf/tables/diffusers/plans.json").read_bytes())
AXES = {"sequence": ("ulysses", "ring"), "tp": ("tp",)}
PLANNED = [
    (name, axis)
    for name, plans in TABLE["denoisers"].items()
    for kind, axes in AXES.items()
    for axis in axes
    if kind in plans and plans["compared"]
]
# Rounding, as a share of the output's spread. A pass without its exchange is a thousand times further off.
ROUNDING = 1e-4


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "results.json"
    run = run_forked("split_passes.py", 2, path)
    assert run.returncode == 0, run.stderr
    return json.loads(path.read_text())


def assert_exact(result):
    assert isinstance(result, dict), result
    assert result["error"] < ROUNDING
    assert result["without"] > 1000 * ROUNDING


def test_each_plan_gives_the_pass_of_one_process_and_fails_without_its_exchange(results, subtests):
    for name, axis in PLANNED:
        with subtests.test(f"{name} {axis}"):
            assert_exact(results[f"{name} {axis}"])
            assert results[f"{name} {axis}"]["size"] < 1 or axis != "tp"


def test_variants_text_encoders_and_halved_batches_do_too(results, subtests):
    refused = "LTX2VideoTransformer3DModel:2.3 tp"
    assert "has no tp with gated_attn=True" in results[refused]
    for case in results.keys() - {refused}:
        with subtests.test(case):
            assert_exact(results[case])


def test_the_table_is_what_the_script_writes():
    assert runpy.run_path(str(ROOT / "scripts/diffusion_plans.py"))["table"]() == TABLE


def test_every_class_that_cache_dit_plans_has_ulysses_and_ring():
    from cache_dit.distributed.transformers import dispatch

    dispatch._activate_cp_planners()
    starts = tuple(dispatch.ContextParallelismPlannerRegister.supported_planners()[1])
    without = {
        name for name, has in TABLE["denoisers"].items() if name.startswith(starts) and "sequence" not in has
    }
    # Their names begin as another class's does, whose planner cannot run on them.
    assert without == {
        "HunyuanVideo15Transformer3DModel",
        "HunyuanVideoFramepackTransformer3DModel",
        "QwenImage21Transformer2DModel",
    }
