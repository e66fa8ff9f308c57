"""Rules on flags, parser names and architectures."""

import json
import shlex

import pytest
from helpers import check, dry
from language_models import config_file

from launcher.judge.catalogue import all_rules

TOPICS = ("flags", "vLLM: parsers, architectures and methods")
OURS = {code for code, rule in all_rules().items() if rule.topic in TOPICS and rule.kind == "mirror"}


def ours(judgement):
    return [finding for finding in judgement.findings if finding.code in OURS]


def serve(flags, release="0.30.0", more="platform=cuda"):
    version = f"versions.vllm={release}" if release else ""
    return ours(check(f"vllm serve HuggingFaceTB/SmolLM2-135M-Instruct {flags}", f"{version} {more}"))


@pytest.mark.parametrize(
    ("release", "flags", "code", "said"),
    [
        ("0.30.0", "--max-modle-len 4096", "flag-unknown", "--max-model-len"),
        ("0.30.0", "--tp 4", "flag-unknown", "--tensor-parallel-size 4"),
        ("0.30.0", """-O '{"mode": 3}'""", "flag-removed", "--compilation-config"),
        ("0.30.0", "--Enforce-Eager", "flag-unknown", "--enforce-eager"),
        ("0.30.0", "--max-num 4", "flag-unknown", "Did you mean"),
        ("0.30.0", "--mem-fraction-static 0.8", "flag-unknown", "Remove"),
        ("0.8.5", "--compilation-config.level 3", "flag-unknown", "dotted"),
        ("0.23.0", """--rope-scaling '{"factor": 4}'""", "flag-removed", "removed in 0.11.1"),
        ("0.30.0", "--disable-log-requests", "flag-removed", "--enable-log-requests"),
        ("0.30.0", "--num-redundant-experts 8", "flag-removed", "num_redundant_experts"),
        ("0.10.1", "-dcp 2", "flag-too-new", "comes with 0.10.2"),
        ("0.7.2", "--enable-expert-parallel", "flag-too-new", "comes with 0.8.0"),
        ("0.6.3", "--no-enable-prefix-caching", "flag-too-new", "--no-enable-prefix-caching"),
        ("0.10.0", "--limit-mm-per-prompt image=5,video=1", "flag-malformed", '{"image": 5, "video": 1}'),
        ("0.30.0", '''--speculative-config "{'method': 'ngram'}"''', "flag-malformed", "takes JSON"),
        ("0.30.0", "--max-num-seqs 1.5", "flag-malformed", "whole number"),
        ("0.11.0", "--max-model-len auto", "flag-malformed", "'auto'"),
        ("0.30.0", "--dtype bf16", "flag-malformed", "--dtype bfloat16"),
        ("0.30.0", "--max-num-seqs --enforce-eager", "flag-malformed", "needs a value"),
        ("0.30.0", "--enforce-eager=true", "flag-malformed", "takes no value"),
        ("0.30.0", "--no-enforce-eager=true", "flag-malformed", "takes no value"),
        ("0.30.0", """-cc '{"level": 3}'""", "flag-malformed", "no key 'level'"),
        ("0.11.0", "--enable-auto-tool-choice", "tool-parser", "without"),
        ("0.10.1", "--enable-auto-tool-choice --tool-call-parser openai", "tool-parser", "comes with 0.10.2"),
        ("0.30.0", "--reasoning-parser deepseek-r1", "reasoning-parser", "deepseek_r1"),
        ("0.8.5", "--enable-reasoning", "reasoning-parser", "without"),
    ],
)
def test_refusals_and_their_fixes(release, flags, code, said):
    (finding,) = serve(flags, release)
    assert (finding.code, finding.severity) == (code, "error")
    assert said in f"{finding.message} {finding.fix}"
    if finding.overrides:
        script = f"vllm serve HuggingFaceTB/SmolLM2-135M-Instruct {flags}"
        assert not ours(check(script, [f"versions.vllm={release}", "platform=cuda", *finding.overrides]))


@pytest.mark.parametrize(
    ("release", "flags"),
    [
        (
            "0.30.0",
            "--tensor_parallel_size=4 --gpu-memory-util 1 --max-model-len 32k -O2 --quantization None",
        ),
        (
            "0.30.0",
            "-cc.cudagraph_mode=PIECEWISE --no-enable-prefix-caching --served-model-name a 1 --hf-token",
        ),
        ("0.30.0", "--max-num-seqs $N --speculative-config $J --$FLAG --dtype=$D --max-model-len -1"),
        ("0.30.0", "--enable-auto-tool-choice --tool-call-parser mine --tool-parser-plugin mine.py"),
        ("0.30.0", "--enable-auto-tool-choice --tool-call-parser $P --moe-backend FLASHINFER-CUTLASS"),
        ("0.35.0", "--disable-log-requests --reasoning-parser none"),
        ("0.9.2", "--limit-mm-per-prompt image=5 -O3"),
        ("0.8.5", "--enable-reasoning --reasoning-parser deepseek_r1 --swap-space 16 --task generate"),
    ],
)
def test_good_flags_pass(release, flags):
    assert not serve(flags, release)


@pytest.mark.parametrize(
    ("release", "flags", "severity"),
    [
        (None, "--swap-space 4", "warning"),
        (None, "--limit-mm-per-prompt image=5", "warning"),
        (None, "--guided-decoding xgrammar", "warning"),
        (None, "--max-modle-len 1", "error"),
        (None, "--max-num-seqs many", "error"),
        ("0.11.1rc1.dev3", "--rope-theta 1", "warning"),
        ("9.0.0", "--flag-of-the-future", "warning"),
        ("9.0.0", "--reasoning-parser future", "warning"),
    ],
)
def test_an_unsure_release_refuses_only_what_every_release_refuses(release, flags, severity):
    assert [finding.severity for finding in serve(flags, release)] == [severity]


def test_each_fix_mends_all_flags_of_its_rule():
    first, second = serve("--swap-space 4 --rope-theta 1e6")
    assert first.overrides == second.overrides
    assert not serve("--swap-space 4 --rope-theta 1e6", more=shlex.join(["platform=cuda", *first.overrides]))


def test_the_value_of_a_misspelt_key_is_not_shown():
    (finding,) = serve("--apikey sk-123456789")
    assert "--api-key" in finding.fix
    assert "123456789" not in repr(finding)


def test_what_plugins_add():
    assert serve("--kv-cache-dtype int8", "0.30.0")
    assert not serve("--kv-cache-dtype int8 --quantization ascend", "0.30.0", "platform=npu")
    assert [one.code for one in serve("--usp 2")] == ["flag-unknown"]
    omni = "platform=cuda versions.vllm_omni=0.30.0"
    assert not serve("--omni --usp 2 --no-guardrails --enforce-eager", more=omni)
    (removed,) = serve("--omni --stage-configs-path x.yaml", more=omni)
    assert (removed.code, removed.severity) == ("flag-removed", "error")


def test_flags_given_as_overrides():
    base = "model=smollm2 platform=cuda versions.vllm=0.30.0"
    good = "+engine.args.max_num_seqs=8 +engine.args.enable-prefix-caching=false "
    good += "+engine.args.served-model-name=[a,1]"
    assert not ours(dry(f"{base} {good}"))
    for bad in ("+engine.args.max-num-sequences=8", "+engine.args.seed=[1,2]", "engine.dtype=bf16"):
        assert [finding.severity for finding in ours(dry(f"{base} {bad}"))] == ["error"]


@pytest.mark.parametrize(
    ("command", "severities"),
    [
        ("xdit --model FLUX.1-dev --prompt a --ulysses-degree 2 --nproc_per_node 2", []),
        ("xdit --model FLUX.1-dev --prompt a --warmup_steps 1", ["error"]),
        ("xdit --model FLUX.1-dev --prompt a --height tall", ["error"]),
        ("torchrun mine.py --model m --ring_degree 1 --no_use_resolution_binning --lora_dir x", ["note"]),
        ("torchrun mine.py --model m --ring_degree 1 --ulyses_degree 2", ["warning"]),
    ],
)
def test_xfuser_flags(command, severities):
    assert [one.severity for one in ours(check(command, "platform=cuda versions.xfuser=0.7.0"))] == severities


@pytest.mark.parametrize(
    ("architecture", "release", "flags", "severities"),
    [
        ("Qwen3ForCausalLM", "0.6.3", "", ["error"]),
        ("Qwen3ForCausalLM", "0.8.0", "", ["warning"]),
        ("Qwen3ForCausalLM", "0.30.0", "", []),
        ("BaichuanForCausalLM", "0.26.0", "--trust-remote-code", ["error"]),
        ("PersimmonForCausalLM", "0.26.0", "", ["warning"]),
        ("Qwen3ForSequenceClassification", "0.30.0", "", []),
        ("HomeMadeForCausalLM", "0.30.0", "--trust-remote-code", ["warning"]),
        ("HomeMadeForCausalLM", "0.30.0", "--model-impl transformers", []),
        ("HomeMadeForCausalLM", "0.30.0", """--hf-overrides '{"architectures": ["LlamaForCausalLM"]}'""", []),
    ],
)
def test_architectures(tmp_path, architecture, release, flags, severities):
    config = {
        "architectures": [architecture],
        "hidden_size": 64,
        "num_attention_heads": 4,
        "num_hidden_layers": 2,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    found = ours(check(f"vllm serve {tmp_path} {flags}", f"platform=cuda versions.vllm={release}"))
    assert [finding.severity for finding in found] == severities


@pytest.mark.parametrize(
    ("model", "release", "severities"),
    [
        ("qwen3.5", "0.16.0", ["error"]),
        ("qwen3.5", "0.17.0", []),
        ("qwen3-moe", "0.8.0", ["error"]),
        ("gemma4", "0.9.2", ["error"]),
        ("gemma4", "0.18.0", ["warning"]),
    ],
)
def test_what_the_transformers_fallback_cannot_run_is_refused(model, release, severities):
    given = f"platform=cuda versions.vllm={release} model.config={config_file(model)}"
    assert [finding.severity for finding in ours(check("vllm serve org/model", given))] == severities


@pytest.mark.parametrize(
    ("name", "release", "severities"),
    [
        ("int8", "0.30.0", ["error"]),
        ("ascend", "0.11.0", ["error"]),
        ("mxfp4", "0.9.2", ["error"]),
        ("gguf", "0.5.4", ["error"]),
        ("gguf", "0.30.0", ["warning"]),
        ("homemade", "0.30.0", ["warning"]),
        ("FP8", "0.30.0", []),
        ("None", "0.30.0", []),
    ],
)
def test_quantisation_names(name, release, severities):
    assert [finding.severity for finding in serve(f"-q {name}", release)] == severities
