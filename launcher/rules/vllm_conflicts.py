"""Features that a release of vLLM refuses together, or refuses for a kind of model."""

from collections.abc import Iterator

from launcher.backends.vllm.settings import number, section, word
from launcher.findings import Changes, Problem, error
from launcher.launch import Launch
from launcher.rules.base import rule
from launcher.rules.vllm_combinations import TEXT_ONLY

CHUNKED, CACHED, STEPS = "enable-chunked-prefill", "enable-prefix-caching", "num-scheduler-steps"
DRAFT_TP = "speculative-draft-tensor-parallel-size"
# The releases, whether the launch has the conflict, what it is, and the flag to drop.
Conflict = tuple[str, object, str, str]


def _between_flags(launch: Launch) -> tuple[Conflict, ...]:
    args = launch.args
    chunked, lora, multi_step = (
        args.get(CHUNKED) is True,
        args.get("enable-lora"),
        (number(launch, STEPS) or 1) > 1,
    )
    draft, method = args.get("speculative-model"), section(launch, "speculative-config").get("method")
    state_block = number(launch, "mamba-block-size")
    return (
        ("<0.5.5", args.get(CACHED) and word(launch, "kv-cache-dtype") == "fp8", "an fp8 KV cache", CACHED),
        ("<0.6.4", chunked and draft, "a draft model", CHUNKED),
        (">=0.5.1,<0.6.4", draft and (number(launch, DRAFT_TP) or 1) > 1, "any value but 1", DRAFT_TP),
        (">=0.5.1,<0.6.5", chunked and lora, "LoRA", CHUNKED),
        (
            ">=0.5.1,<0.7.3",
            args.get("num-speculative-tokens") and not draft,
            "no draft",
            "num-speculative-tokens",
        ),
        (">=0.5.5,<0.10.1", multi_step and (draft or method), "speculative decoding", STEPS),
        (">=0.5.5,<0.6.3", multi_step and chunked, "chunked prefill", STEPS),
        (
            ">=0.6.3,<0.10.1",
            multi_step and chunked and launch.parallel.pp > 1,
            "chunked prefill and pp",
            STEPS,
        ),
        (">=0.7,<0.8.3", lora and args.get("cpu-offload-gb"), "LoRA", "cpu-offload-gb"),
        (
            ">=0.11.1",
            state_block and args.get(CACHED) is False and state_block != launch.spec.engine.max_model_len,
            "prefix caching off",
            "mamba-block-size",
        ),
        (
            ">=0.11.1",
            args.get("kv-sharing-fast-prefill") and method in ("eagle", "eagle3"),
            "EAGLE",
            "kv-sharing-fast-prefill",
        ),
        (
            ">=0.13",
            word(launch, "attention-backend") and section(launch, "attention-config").get("backend"),
            "a backend in --attention-config",
            "attention-backend",
        ),
    )


def _with_the_model(launch: Launch) -> tuple[Conflict, ...]:
    args, shape = launch.args, launch.language
    if not shape or launch.model.guessed:
        return ()
    kind = shape.model_type
    text_only = kind in TEXT_ONLY and shape.architecture.endswith("ForCausalLM")
    windowed = kind in ("mistral", "phi3") and shape.sliding_window and not args.get("disable-sliding-window")
    eagle3 = section(launch, "speculative-config").get("method") == "eagle3"
    return (
        ("<0.7", args.get(CACHED) and windowed, "the model's sliding window", CACHED),
        (
            ">=0.8.5,<0.10.1",
            eagle3 and text_only and kind != "llama",
            f"EAGLE-3 on {kind}",
            "speculative-config",
        ),
        (
            ">=0.9,<0.10.1",
            args.get("mm-processor-kwargs") and text_only,
            "a text model",
            "mm-processor-kwargs",
        ),
    )


@rule("flag-conflict", backends=("vllm",), source="vllm config.py, config/vllm.py, engine/arg_utils.py")
def flag_conflict(launch: Launch) -> Iterator[Problem]:
    """The release refuses this flag together with another feature, or for this kind of model.

    Most are limits of the V0 engine, such as LoRA with chunked prefill, or multi-step with a draft.
    """
    found = {
        flag: other
        for span, met, other, flag in (*_between_flags(launch), *_with_the_model(launch))
        if met and launch.runs(f"vllm{span}")
    }
    dropped: Changes = {f"engine.args.{flag}": None for flag in found}
    for flag, other in found.items():
        yield error(f"this release refuses --{flag} with {other}", "Drop the flag.", dropped)
