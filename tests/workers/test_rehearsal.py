"""A rehearsal passes a sound layout and fails a broken exchange, in every number format."""

import pytest
from workers.jobs import WORKERS, Outcome, events_in, request, run_together, torchrun, write_job

pytestmark = pytest.mark.slow

REQUESTS = [request(["a cat"], 112, 144)]
FAMILIES = ("flux", "qwen-image")
SOUND = [(family, "ring", dtype) for family in FAMILIES for dtype in ("bfloat16", "float16")]
# bfloat16 has the widest limit, so it is the hardest format in which to notice a fault.
BROKEN = [(family, axis, "bfloat16") for family in FAMILIES for axis in ("ulysses", "ring", "tp")]
CLIP = [request(["a cat"], 64, 96, frames=5, format="png")]
OTHERS = {
    "wan": {"requests": CLIP, "pipeline": "WanImageToVideoPipeline"},
    "flux2": {"requests": REQUESTS, "args": {"max_sequence_length": 16}},
    "flux-kontext": {"requests": REQUESTS, "args": {"_auto_resize": False, "max_sequence_length": 16}},
    "pipeline": {"requests": [CLIP[0] | {"frames": 9}]},
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, checkpoints):
    folders = {
        (cut, family, axis, dtype): write_job(
            tmp_path_factory.mktemp("job"), family, {axis: 2}, REQUESTS, dtype=dtype, cut=cut
        )
        for cut, cases in ((False, SOUND), (True, BROKEN))
        for family, axis, dtype in cases
    }
    common = {"model": checkpoints / "ltx", "rehearse": True, "heads": 4, "dtype": "bfloat16"}
    folders |= {
        (cut, name): write_job(tmp_path_factory.mktemp("job"), name, {"ulysses": 2}, cut=cut, **common, **job)
        for cut in (False, True)
        for name, job in OTHERS.items()
    }
    guided = [request(["a red fox"], 128, 128, frames=5, format="png", steps=4, seed=0, guidance=5.0)]
    folders["guided"] = write_job(
        tmp_path_factory.mktemp("job"), "wan", {"tp": 2}, guided, **common | {"heads": 8}
    )
    run_together(2, folders.values())
    return {case: Outcome(folder) for case, folder in folders.items()}


@pytest.mark.parametrize("case", SOUND, ids="-".join)
def test_rounding_in_16_bits_does_not_fail_a_rehearsal(outcomes, case):
    outcome = outcomes[(False, *case)]
    assert [event["passed"] for event in outcome.events("rehearsal")] == [True]
    assert len(outcome.events("done")) == 1


@pytest.mark.parametrize("case", BROKEN, ids="-".join)
def test_a_rehearsal_fails_when_the_exchange_is_left_out(outcomes, case):
    outcome = outcomes[(True, *case)]
    assert [event["passed"] for event in outcome.events("rehearsal")] == [False]
    assert outcome.events("done") == []
    assert ["exchange between ranks is broken" in error for error in outcome.read("error")] == [True, True]


@pytest.mark.parametrize("name", OTHERS)
def test_video_edits_and_a_cut_miniature_are_rehearsed_with_no_media(outcomes, name):
    for cut in (False, True):
        assert [event["passed"] for event in outcomes[cut, name].events("rehearsal")] == [not cut]


def test_rounding_that_guidance_magnifies_does_not_fail_a_rehearsal(outcomes):
    assert [event["passed"] for event in outcomes["guided"].events("rehearsal")] == [True]


def test_the_script_rehearses_under_torchrun(tmp_path):
    run = write_job(tmp_path / "run", "flux", {"ulysses": 2}, [REQUESTS[0] | {"output": "../next/outputs"}])
    result = torchrun(2, WORKERS / "run_diffusers.py", "job.json", cwd=run)
    assert result.returncode == 0, result.stderr
    phases = [event["name"] for event in events_in(result.stdout, "phase")]
    assert phases == ["joining ranks", "loading weights", "generating", "comparing"]
    assert events_in(result.stdout, "rehearsal")[0]["distance"] <= 2
    assert "cache_dit" not in events_in(result.stdout, "versions")[0]
    assert [path.name for path in (tmp_path / "next/outputs").iterdir()] == ["0000.png"]
