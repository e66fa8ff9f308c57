"""What a release has and lacks: axes, graph modes, the V0 and V1 engines, and environment variables."""

from collections.abc import Iterator

from launcher.backends.vllm.settings import (
    attention_backend,
    capability,
    kv_cache_dtype,
    number,
    switched_on,
    word,
)
from launcher.findings import Changes, Problem, error, warning
from launcher.launch import Launch
from launcher.rules.base import rule

FIRST_RELEASE = {"pp": "0.5.1", "ep": "0.8", "dp": "0.8.3", "dcp": "0.10.2", "pcp": "0.12"}
# The release from which each is ignored, and what has taken its place.
RETIRED_VARIABLES = {
    "VLLM_ATTENTION_BACKEND": ("0.15", "attention-backend"),
    "VLLM_ALL2ALL_BACKEND": ("0.16", "all2all-backend"),
}


@rule("setting-too-new", backends=("vllm",), source="vllm engine/arg_utils.py, config/compilation.py")
def setting_too_new(launch: Launch) -> Iterator[Problem]:
    """The release predates this axis or graph mode, so the plan has no flag to say it with."""
    for axis in () if launch.written else launch.parallel.used:
        if axis in FIRST_RELEASE and launch.runs(f"vllm<{FIRST_RELEASE[axis]}rc0"):
            message = f"vLLM serves with {axis} only from {FIRST_RELEASE[axis]}"
            yield error(message, "Drop it, or upgrade.", {f"parallel.{axis}": False if axis == "ep" else 1})
    mode = launch.spec.engine.cudagraph_mode
    if not mode or launch.runs("vllm>=0.10.1rc0"):
        return
    sayable = mode in ("NONE", "PIECEWISE") or (mode == "FULL" and launch.runs("vllm>=0.9"))
    if launch.written or not sayable:
        report = warning if launch.written else error  # some of these releases ignore the field
        yield report(
            f"graph mode {mode} exists only from 0.10.1", "Drop it.", {"engine.cudagraph_mode": None}
        )


def _v0_only(launch: Launch) -> tuple[str, Changes] | None:
    """A feature that this release's V1 engine lacks, and the change that drops it."""
    chip, named = capability(launch) or 99, attention_backend(launch)
    auto: Changes = {"env.VLLM_USE_V1": None}
    features: tuple[tuple[str, bool, str, Changes], ...] = (
        ("vllm<0.10.2", chip < 8, f"compute capability {chip}", auto),
        ("vllm<0.10.1", (number(launch, "num-scheduler-steps") or 1) > 1, "--num-scheduler-steps", auto),
        (
            "vllm<0.10",
            kv_cache_dtype(launch) != "auto" and chip < 9 and not named,
            "a quantised KV cache",
            auto,
        ),
        ("vllm<0.10.1", named == "XFORMERS", "XFORMERS", auto),
        (
            "vllm<0.9",
            launch.parallel.pp > 1 and word(launch, "distributed-executor-backend") != "ray",
            "pp without Ray",
            auto,
        ),
        (
            "vllm<0.27",
            (number(launch, "max-num-partial-prefills") or 1) > 1,
            "concurrent partial prefills",
            {"engine.args.max-num-partial-prefills": None},
        ),
    )
    return next(((what, fix) for span, met, what, fix in features if met and launch.runs(span)), None)


@rule("engine-generation", backends=("vllm",), versions="vllm>=0.8", source="vllm engine/arg_utils.py")
def engine_generation(launch: Launch) -> Iterator[Problem]:
    """From 0.8, vLLM falls back to its V0 engine for what V1 lacks, unless VLLM_USE_V1=1 forbids that.

    0.11.0 removed V0 and asserts that the variable is not 0. Later releases ignore it.
    """
    if launch.spec.env.get("VLLM_USE_V1") == "0" and launch.runs("vllm>=0.11.0,<0.11.1.dev0"):
        message = "VLLM_USE_V1=0 asks for the V0 engine, which this release has removed"
        yield error(message, "Unset it.", {"env.VLLM_USE_V1": None})
    forced = switched_on(launch, "VLLM_USE_V1") or launch.runs("vllm>=0.11")
    if forced and launch.platform == "cuda" and (found := _v0_only(launch)):
        message = f"this release's V1 engine cannot run with {found[0]}, and V0 is ruled out"
        yield error(message, "Drop the feature, or let vLLM fall back where V0 exists.", found[1])


@rule("vllm-variable", backends=("vllm",), source="vllm envs.py, config/vllm.py")
def vllm_variable(launch: Launch) -> Iterator[Problem]:
    """A variable that this release ignores or cannot read.

    Kubernetes sets VLLM_PORT to an address by itself where a Service is named vllm.
    """
    env = launch.spec.env
    for name, (since, flag) in RETIRED_VARIABLES.items():
        if (
            env.get(name)
            and flag not in launch.args
            and launch.platform == "cuda"
            and launch.runs(f"vllm>={since}")
        ):
            message = f"{name} is ignored from vLLM {since}"
            yield warning(
                message,
                f"Use --{flag}.",
                {f"env.{name}": None, f"engine.args.{flag}": env[name]},
                {f"env.{name}": None},
            )
    if not env.get("VLLM_PORT", "0").strip().isdecimal():
        yield error("VLLM_PORT must be a port's number", "Unset it.", {"env.VLLM_PORT": None})


@rule(
    "chip-unsupported",
    backends=("vllm",),
    platforms=("cuda",),
    source="https://github.com/vllm-project/vllm/pull/39878; the torch that each release pins",
)
def chip_unsupported(launch: Launch) -> Iterator[Problem]:
    """The published builds have no kernels for the chip: "no kernel image is available".

    They start at compute capability 7.0, and from 0.20, with CUDA 13, at 7.5. Blackwell needs torch 2.7,
    which comes with 0.9. For a build of your own, use --ignore.
    """
    chip = capability(launch)
    if chip and chip < (7.5 if launch.runs("vllm>=0.20,<1") else 7):
        fix = "Use a release before 0.20." if chip >= 7 else "Use a Volta card or a later one."
    elif chip and chip >= 10 and launch.runs("vllm<0.9") and not launch.runs("torch>=2.7.0a0"):
        fix = "Use vLLM 0.9 or later."
    else:
        return
    device = launch.hardware.device.name
    yield error(f"this release's builds have no kernels for {device} (compute capability {chip})", fix)


@rule(
    "device-uuid",
    backends=("vllm",),
    platforms=("cuda",),
    versions="vllm>=0.6.3,<0.24",
    source="vllm platforms/interface.py, device_id_to_physical_device_id",
)
def device_uuid(launch: Launch) -> Iterator[Problem]:
    """Before 0.24, vLLM reads CUDA_VISIBLE_DEVICES as whole numbers, and stops at a GPU's or a MIG UUID."""
    if launch.spec.env.get("CUDA_VISIBLE_DEVICES", "").startswith(("GPU-", "MIG-")):
        yield error(
            "this release cannot read a UUID in CUDA_VISIBLE_DEVICES",
            "Name the device by its index, or give it to a container and unset the variable.",
            {"env.CUDA_VISIBLE_DEVICES": None},
        )
