"""Any build is judged as its line, and past the last line that was read a copied check warns."""

import json

import pytest
from helpers import check, codes

H200 = "platform=cuda platform.device=H200 platform.devices=8"
BUILDS = (
    "0.35.0",
    "0.35.1",
    "0.35.0.post1",
    "0.35.0rc2",
    "0.35.0.dev7",
    "0.35.1rc1.dev5+gabc",
    "0.35.0+cu130",
)
SHAPE = {
    "num_attention_heads": 32,
    "num_hidden_layers": 8,
    "hidden_size": 1024,
    "max_position_embeddings": 512,
}


@pytest.fixture
def serve(tmp_path):
    config = {"architectures": ["WhisperForConditionalGeneration"], "model_type": "whisper"} | SHAPE
    (tmp_path / "config.json").write_text(json.dumps(config))
    return lambda flags, release: check(f"vllm serve {tmp_path} {flags}", f"{H200} versions.vllm={release}")


@pytest.mark.parametrize("release", BUILDS)
def test_every_build_of_a_line_meets_its_tables_and_ranges(serve, release):
    assert codes(serve("-pp 2", release)) == {"pp-unsupported"}
    assert not codes(serve("-tp 2 --enable-dbo", release))  # taken from 0.35


@pytest.mark.parametrize("release", ["0.35.1", "0.35.0.post1", "0.35.0rc2"])
def test_a_published_build_refuses_a_misspelt_flag(serve, release):
    assert codes(serve("--max-modle-len 9", release)) == {"flag-unknown"}


def test_a_post_release_has_the_defects_of_its_release(serve):
    assert serve("", "0.12.0.post1").launch.uses("vllm==0.12.0")


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("pp-unsupported", "-pp 2"),
        ("flag-needs", "--enable-log-outputs"),
        ("flag-unknown", "--of-the-future"),
    ],
)
@pytest.mark.parametrize("release", ["0.36.0", "1.2.0"])
def test_a_copied_check_warns_past_the_last_release(serve, code, flags, release):
    judgement = serve(flags, release)
    assert judgement.verdict == "warn" and code in codes(judgement, "warning")


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("tp-heads", "-tp 6"),
        ("too-few-local-devices", "-tp 16"),
        ("dcp-full-graph", "-tp 2 -dcp 2 -cc.cudagraph_mode FULL"),
    ],
)
def test_our_own_rules_refuse_on_any_release(serve, code, flags):
    assert code in codes(serve(flags, "0.99.0"))


@pytest.mark.parametrize(
    ("release", "severity"),
    [("0.35.0rc2", "error"), ("0.35.0", "error"), ("0.35.0rc2.dev3", "error"), ("0.37.0rc1", "warning")],
)
def test_the_ascend_plugin_is_judged_by_its_line_too(release, severity):
    command = """vllm serve /m --additional-config '{"no_such_key":1}'"""
    assert "ascend-config-key" in codes(
        check(command, f"platform=npu versions.vllm_ascend={release}"), severity
    )
