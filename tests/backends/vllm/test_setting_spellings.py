"""Every spelling of one setting meets the same rules, and its fix works."""

import json
import shlex

import pytest
from helpers import check, codes, dry, finding, plan_of

R1, SMALL = "deepseek-ai/DeepSeek-R1", "Qwen/Qwen2.5-VL-7B-Instruct"
CUDA = "platform=cuda platform.device=H200 platform.devices=8 versions.vllm=0.30.0"
NPU = "platform=npu platform.device=910C platform.devices=16 versions.vllm_ascend=0.23.0"
SHORT = {
    "method": "spec-method",
    "model": "spec-model",
    "num_speculative_tokens": "spec-tokens",
    "backend": "attention-backend",
    "moe_backend": "moe-backend",
    "reasoning_parser": "reasoning-parser",
    "enable_return_routed_experts": "enable-return-routed-experts",
}


def spellings(flag, fields):
    yield {SHORT[field]: value for field, value in fields.items()}
    yield {f"{flag}.{field}": value for field, value in fields.items()}
    yield {flag: json.dumps(fields)}


def pasted(model, args, overrides):
    words = [
        f"--{name}" if value is True and "." not in name else f"--{name}={str(value).replace('True', 'true')}"
        for name, value in args.items()
    ]
    return check(shlex.join(["vllm", "serve", model, *words]), overrides)


def configured(model, args, overrides):
    words = [
        f"+engine.args.{name}={repr(value) if isinstance(value, str) else value}"
        for name, value in args.items()
    ]
    return dry(["model=hf", f"model.path={model}", *words, *overrides])


# The rule, the hardware, the model, other flags, and the JSON flag with its fields.
FAULTS = [
    (
        "flag-conflict",
        CUDA,
        SMALL,
        {"kv-sharing-fast-prefill": True},
        "speculative-config",
        {"method": "eagle3", "model": "a/b", "num_speculative_tokens": 2},
    ),
    (
        "async-scheduling",
        CUDA,
        SMALL,
        {"async-scheduling": True},
        "speculative-config",
        {"model": "ngram", "num_speculative_tokens": 2},
    ),
    (
        "speculative-config",
        CUDA,
        SMALL,
        {},
        "speculative-config",
        {"method": "ngram", "num_speculative_tokens": 0},
    ),
    (
        "ascend-speculative-tokens",
        NPU,
        SMALL,
        {},
        "speculative-config",
        {"method": "ngram", "num_speculative_tokens": 16},
    ),
    ("attention-backend", CUDA, SMALL, {}, "attention-config", {"backend": "CUTLASS_MLA"}),
    (
        "moe-backend",
        CUDA,
        R1,
        {"tensor-parallel-size": 8},
        "kernel-config",
        {"moe_backend": "flashinfer_trtllm"},
    ),
    ("reasoning-parser", CUDA, SMALL, {}, "structured-outputs-config", {"reasoning_parser": "deepseek-r1"}),
    (
        "flag-conflict",
        CUDA.replace("0.30", "0.35"),
        R1,
        {"tensor-parallel-size": 4, "pipeline-parallel-size": 2},
        "aux-output-config",
        {"enable_return_routed_experts": True},
    ),
]


@pytest.mark.parametrize("judged", [pasted, configured])
@pytest.mark.parametrize(("code", "hardware", "model", "others", "flag", "fields"), FAULTS)
def test_each_spelling_is_refused_and_mended(judged, code, hardware, model, others, flag, fields):
    for args in spellings(flag, fields):
        judgement = judged(model, others | args, hardware.split())
        assert code in codes(judgement), args
        mended = judged(model, others | args, [*hardware.split(), *finding(judgement, code).overrides])
        assert not codes(mended), args


def test_the_draft_takes_dashes_in_its_keys():
    draft = "--speculative-config.method ngram --speculative-config.num-speculative-tokens"
    assert not codes(check(f"vllm serve {SMALL} {draft} 2", CUDA))
    assert codes(check(f"vllm serve {SMALL} {draft} 0", CUDA)) == {"speculative-config"}


def test_a_setting_in_both_spellings_is_refused():
    both = """--spec-tokens 2 -sc '{"method":"ngram","num_speculative_tokens":2}'"""
    assert codes(check(f"vllm serve {SMALL} {both}", CUDA)) == {"flag-conflict"}


def test_the_plan_gives_a_setting_once_as_it_was_spelt():
    judgement = configured(SMALL, {"spec-method": "ngram", "spec-tokens": 2}, CUDA.split())
    argv = plan_of(judgement).processes[0].argv
    assert "--spec-tokens" in argv and "--speculative-config" not in argv


@pytest.mark.parametrize(
    ("code", "args"),
    [("tp-heads", {"tensor-parallel": 3}), ("flag-range", {"device-memory-utilization": 90})],
)
def test_an_abbreviation_or_alias_in_a_config_meets_the_rules(code, args):
    assert code in codes(configured(SMALL, args, CUDA.replace("0.30", "0.35").split()))


def test_a_dotted_flag_in_a_config_file_meets_the_rules():
    engine = {"args": {"attention-config.backend": "CUTLASS_MLA"}}
    assert "attention-backend" in codes(dry(f"model=hf model.path={SMALL} {CUDA}", engine=engine))
