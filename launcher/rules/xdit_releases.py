"""What each xfuser release can do on which platform, and with which diffusers."""

from collections.abc import Iterator

from packaging.version import Version

from launcher.facts.releases import releases
from launcher.findings import Changes, Problem, error, note, warning
from launcher.launch import Launch
from launcher.rules.base import rule
from launcher.rules.xdit_context import (
    XDIT,
    error_if,
    handing_over,
    is_example,
    is_ours,
    is_released,
    is_runner,
    script_name,
    sequence_ranks,
    splits_model,
    uses_pipeline,
)

NPU = ("npu",)
# The xfuser releases, the diffusers releases that FLUX then fails with once it is split, and why.
FLUX_CLASHES = (
    (">=0.3.2,<0.4.5", "<0.31.dev0", "it has no wrapper for FluxSingleAttnProcessor2_0", "0.31.0"),
    ("<0.4.1", ">=0.32,<0.35", "it takes FLUX's latents for twice their size", "0.31.0"),
    ("<0.4.5", ">=0.35", "it has no wrapper for FluxAttention", "0.34.0"),
    (">=0.4.5,<0.5", "<0.35.2", "it registers its FLUX wrapper only from diffusers 0.35.2", "0.35.2"),
    (">=0.5", "<0.35", "its FLUX wrapper imports FluxAttention", "0.35.2"),
)
# The same for every model and layout.
IMPORT_CLASHES = (
    ("<0.3.2", ">=0.31", "it imports apply_rope, which is gone", "0.30.3"),
    ("<0.5", "<0.30", "it refuses that release as it starts", "0.30.3"),
    (">=0.3.3,<0.5", ">=0.30,<0.30.3", "it refuses that release as it starts", "0.31.0"),
    (">=0.5", "<0.33", "it refuses that release as it starts", "0.35.2"),
)


def _newest() -> Changes:
    return {"versions.xfuser": str(max(releases("xfuser")))}


def _release(launch: Launch) -> str:
    return f"xfuser {launch.versions.known['xfuser']}"


@rule(
    "xdit-npu-release", backends=XDIT, platforms=NPU, source="https://github.com/xdit-project/xDiT/pull/566"
)
def npu_release(launch: Launch) -> Iterator[Problem]:
    """Before 0.4.5 xfuser calls CUDA whatever the device: "Torch not compiled with CUDA enabled".

    0.4.5 brought dp, tp and cfg on one NPU node, and 0.5.0 Ulysses and ring.
    """
    report = error_if(is_released(launch))
    if launch.runs("xfuser<0.4.5"):
        message = (
            f"{_release(launch)} has no NPU support: it fails with 'Torch not compiled with CUDA enabled'"
        )
        yield report(message, "Use 0.4.5 or later; Ulysses and ring need 0.5.0.", _newest())
    elif launch.runs("xfuser<0.5") and sequence_ranks(launch) > 1:
        message = f"{_release(launch)} has Ulysses and ring only on CUDA, and says that yunchang is missing"
        yield report(message, "Use 0.5.0 or later.", _newest())


@rule("xdit-npu-pipefusion", backends=XDIT, platforms=NPU, source="xfuser core/distributed/parallel_state.py")
def npu_pipefusion(launch: Launch) -> Iterator[Problem]:
    """Every xfuser release with NPU support asserts that PipeFusion is off there."""
    if launch.written and launch.parallel.pipefusion > 1:
        yield error_if(not launch.runs("xfuser>=0.8.dev0"))(
            "xfuser asserts that PipeFusion is off on NPU",
            "Use Ulysses, ring, tp or dp.",
            *handing_over(launch, "pipefusion"),
        )


@rule(
    "xdit-platform", backends=XDIT, source="xfuser envs.py, model_executor/models/runner_models/base_model.py"
)
def platform(launch: Launch) -> Iterator[Problem]:
    """xfuser needs an accelerator, and its runner and examples name CUDA devices.

    On NPU, call the library from a script, as `launch backend=xdit` does.
    """
    if not launch.written:
        return
    if launch.platform == "cpu":
        yield error("xfuser does not import without an accelerator", "Use `launch backend=diffusers`.")
    elif launch.platform == "npu" and is_runner(launch):
        yield error_if(is_released(launch))(
            "the xdit runner puts the model on cuda:N and times it with CUDA events, so it cannot run on NPU",
            "Use `launch platform=npu` with model=flux, qwen-image or sd3.",
        )
    elif launch.platform == "npu" and is_example(launch):
        yield note(f"{script_name(launch)} names cuda devices as published; it is assumed to say npu")


@rule("xdit-too-old", backends=XDIT, source="xfuser cli.py, model_executor/pipelines/pipeline_flux.py")
def too_old(launch: Launch) -> Iterator[Problem]:
    """The `xdit` command came with xfuser 0.5.0, and PipeFusion for FLUX with 0.3.3.

    Our own worker is written for 0.4.5 and later.
    """
    report = error_if(is_released(launch))
    if is_runner(launch) and launch.runs("xfuser<0.5.dev0"):
        yield report(f"{_release(launch)} has no xdit command or runner", "Use 0.5.0 or later.", _newest())
    elif (
        launch.spec.model.family == "flux" and launch.parallel.pipefusion > 1 and launch.runs("xfuser<0.3.3")
    ):
        yield report(f"{_release(launch)} refuses PipeFusion for FLUX", "Use a later release.", _newest())
    elif is_ours(launch) and launch.runs("xfuser<0.4.5") and launch.platform != "npu":
        yield warning(f"our worker is not written for {_release(launch)}", "Use 0.4.5 or later.", _newest())


@rule("xdit-diffusers", backends=XDIT, source="https://github.com/xdit-project/xDiT/issues/552")
def diffusers(launch: Launch) -> Iterator[Problem]:
    """xfuser wraps diffusers' attention classes, so a release fits only some diffusers releases.

    It declares no upper limit, so pip installs pairs that fail.
    """
    found: Version | None = launch.versions.stated("diffusers")
    if found is None:
        return
    wraps_flux = launch.spec.model.family == "flux" and (splits_model(launch) or is_runner(launch))
    for clash in (*IMPORT_CLASHES, *(FLUX_CLASHES if wraps_flux else ())):
        ours, theirs, reason, fitting = clash
        if launch.runs(f"xfuser{ours}") and launch.runs(f"diffusers{theirs}"):
            known_code = clash in IMPORT_CLASHES or uses_pipeline(launch) or is_runner(launch)
            yield error_if(known_code and is_released(launch) and not found.is_devrelease)(
                f"{_release(launch)} does not fit diffusers {found}: {reason}",
                "Install a pair that fits.",
                {"versions.diffusers": fitting},
                _newest(),
                _newest() | {"versions.diffusers": str(max(releases("diffusers")))},
            )
            return
