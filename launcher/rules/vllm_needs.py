"""Flags that vLLM takes only together with another setting."""

from collections.abc import Iterator

from launcher.backends.vllm.settings import number, section, speculation, switched_on, word
from launcher.command import UNKNOWN
from launcher.findings import Changes, Problem, error
from launcher.launch import Launch
from launcher.rules.base import rule
from launcher.rules.vllm_combinations import reads_only_text

DEPRECATED_METHODS = {"fbgemm_fp8": ">=0.14", "fp_quant": ">=0.14,<0.31", "experts_int8": ">=0.14,<0.20"}
LORA_UPDATES = "VLLM_ALLOW_RUNTIME_LORA_UPDATING"
ROUNDING = "enable-mamba-cache-stochastic-rounding"
# The releases, the flag, whether what it needs is missing, what that is, and the flags that supply it.
Need = tuple[str, str, object, str, Changes]


def _needs(launch: Launch) -> tuple[Need, ...]:
    args, text_only = launch.args, reads_only_text(launch.language)
    logs_requests = args.get("enable-log-requests") or args.get("disable-log-requests") is False
    balanced = "data-parallel-rank" in args or any("external-lb" in flag for flag in args)
    profiler = section(launch, "profiler-config")
    outputs = section(launch, "structured-outputs-config")
    encoder_cache = section(launch, "ec-transfer-config")
    return (
        (
            ">=0.11",
            "enable-log-outputs",
            not logs_requests,
            "--enable-log-requests",
            {"enable-log-requests": True},
        ),
        (">=0.6.3,<0.10.1rc0", "limit-mm-per-prompt", text_only, "a model that reads media", {}),
        (">=0.10.2", "default-mm-loras", text_only, "a model that reads media", {}),
        (
            ">=0.11.1",
            "collect-detailed-traces",
            "otlp-traces-endpoint" not in args,
            "--otlp-traces-endpoint",
            {},
        ),
        (">=0.20,<0.34", "numa-bind-nodes", not args.get("numa-bind"), "--numa-bind", {"numa-bind": True}),
        (">=0.20,<0.34", "numa-bind-cpus", not args.get("numa-bind"), "--numa-bind", {"numa-bind": True}),
        (">=0.25", "enable-per-request-metrics", args.get("disable-log-stats"), "the log of statistics", {}),
        (
            ">=0.27",
            "mamba-ssu-algorithm",
            word(launch, "mamba-backend").lower() != "flashinfer",
            "--mamba-backend flashinfer",
            {},
        ),
        (
            ">=0.28",
            "return-sampling-mask",
            word(launch, "logprobs-mode") != "processed_logprobs",
            "--logprobs-mode processed_logprobs",
            {"logprobs-mode": "processed_logprobs"},
        ),
        (">=0.27", "enable-fault-tolerance", not balanced, "an external load balancer", {}),
        (
            ">=0.29",
            "per-request-spec-decode-metrics",
            args.get("per-request-spec-decode-metrics") != "none" and not speculation(launch),
            "speculative decoding",
            {},
        ),
        (
            ">=0.20",
            ROUNDING,
            word(launch, "mamba-ssm-cache-dtype") in ("float32", "bfloat16"),
            "a state cache in float16",
            {"mamba-ssm-cache-dtype": "float16"},
        ),
        (
            ">=0.16",
            "profiler-config",
            profiler and (profiler.get("profiler") == "torch") != bool(profiler.get("torch_profiler_dir")),
            'both "profiler": "torch" and torch_profiler_dir, or neither',
            {},
        ),
        (
            ">=0.11",
            "structured-outputs-config",
            outputs.get("disable_any_whitespace") is True
            and outputs.get("backend") not in ("xgrammar", "guidance"),
            "the backend xgrammar or guidance for disable_any_whitespace",
            {"structured-outputs-config.backend": "xgrammar"},
        ),
        (
            ">=0.11.1",
            "ec-transfer-config",
            encoder_cache.get("ec_connector") and not encoder_cache.get("ec_role"),
            "an ec_role for its connector",
            {},
        ),
    )


@rule("flag-needs", backends=("vllm",), source="vllm config/, engine/arg_utils.py, entrypoints/")
def flag_needs(launch: Launch) -> Iterator[Problem]:
    """The release takes this flag only with another setting: --enable-log-outputs needs a log of requests."""
    for span, flag, missing, needed, supplied in _needs(launch):
        value = launch.args.get(flag)
        if value and missing and UNKNOWN not in str(value) and launch.runs(f"vllm{span}"):
            options = [
                {f"engine.args.{name}": to for name, to in one.items()} for one in (supplied, {flag: None})
            ]
            yield error(f"--{flag} needs {needed}", "Add that, or drop the flag.", *filter(None, options))


@rule("quantization-deprecated", backends=("vllm",), platforms=("cuda",), source="vllm config/model.py")
def quantization_deprecated(launch: Launch) -> Iterator[Problem]:
    """A method that vLLM is about to remove, such as fbgemm_fp8, loads only if a flag allows it."""
    found = launch.language and launch.language.quantization
    method = launch.spec.engine.quantization or (found.method if found and not launch.model.guessed else "")
    span = DEPRECATED_METHODS.get(method)
    if span and launch.runs(f"vllm{span}") and not launch.args.get("allow-deprecated-quantization"):
        allowed: Changes = {"engine.args.allow-deprecated-quantization": True}
        yield error(f"the quantisation method {method} is deprecated", "Allow it by flag.", allowed)


def _api_servers(launch: Launch) -> int:
    """From 0.15, `vllm serve` starts one for each dp replica, unless a load balancer is outside."""
    module = launch.written and launch.written.tool == "api_server"
    if (
        module
        or launch.args.keys() & {"grpc", "enable-elastic-ep"}
        or "VLLM_USE_RUST_FRONTEND" in launch.spec.env
    ):
        return 1
    if (stated := number(launch, "api-server-count")) is not None:
        return stated
    apart = any(flag.endswith(("-lb", "-rank", "headless", "server-count")) for flag in launch.args)
    return 1 if apart or launch.runs("vllm<0.15") else launch.parallel.dp


@rule("lora-updates", backends=("vllm",), versions="vllm>=0.9.2", source="vllm entrypoints/cli/serve.py")
def lora_updates(launch: Launch) -> Iterator[Problem]:
    """Adapters can be loaded while serving only with one API server. From 0.15, each dp replica has one."""
    if switched_on(launch, LORA_UPDATES) and (servers := _api_servers(launch)) > 1:
        yield error(
            f"{LORA_UPDATES} needs one API server, and the launch starts {servers}",
            "Ask for one, or unset the variable.",
            {"engine.args.api-server-count": 1},
        )
