import pytest

from launcher import api
from launcher.backends.diffusers.speed import why_not_cached


@pytest.mark.parametrize(
    ("pipeline", "transformer", "reason"),
    [
        ("FluxKontextPipeline", "FluxTransformer2DModel", None),
        ("FluxControlPipeline", "FluxTransformer2DModel", None),
        ("WanImageToVideoPipeline", None, None),
        ("StableDiffusionXLPipeline", "UNet2DConditionModel", "no adapter for it"),
        ("SanaVideoPipeline", "SanaVideoTransformer3DModel", "its SanaVideoTransformer3DModel"),
        ("FluxControlNetPipeline", "FluxTransformer2DModel", "one by one"),
    ],
)
def test_which_pipelines_can_be_cached(pipeline, transformer, reason):
    why = why_not_cached(pipeline, transformer)
    assert reason in why if reason else why is None


@pytest.mark.parametrize(
    ("given", "flag"),
    [
        (
            "model=qwen-image backend=vllm-omni engine.cache=taylorseer engine.cache_threshold=0.1",
            "enable_taylorseer",
        ),
        ("model=flux backend=xdit engine.compile=true", "use_torch_compile"),
    ],
)
def test_another_engine_s_own_flag_is_the_fix(given, flag):
    words = ["platform=cuda", *given.split()]
    (finding,) = (one for one in api.plan(*words).findings if one.code == "speed-unused")
    mended = api.plan(*words, *finding.overrides)
    assert finding.severity == "error" and mended.verdict != "reject" and flag in str(mended.entry()["plan"])


def test_a_threshold_alone_is_refused_unless_the_cache_is_swept():
    words = ("platform=cuda", "model=flux", "engine.cache_threshold=0.1")
    assert api.plan(*words).verdict == "reject"
    swept = api.sweep(*words, "engine.cache=false,true", dry_run=True)
    assert [run.status for run in swept.runs] == ["planned"] * 2
