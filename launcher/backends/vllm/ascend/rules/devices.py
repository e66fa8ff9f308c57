"""The 310P's context, and settings for NVIDIA GPUs that do nothing on Ascend."""

from collections.abc import Iterator

from launcher.backends.vllm.context import default_context
from launcher.backends.vllm.settings import word
from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic

TUTORIAL_310P = "vllm-ascend docs/source/tutorials/hardwares/310p.md"
SAFE_310P_CONTEXT = 16384
# NPUPlatform._fix_incompatible_config resets these.
RESET_FLAGS = (
    "calculate-kv-scales",
    "enable-dbo",
    "enable-layerwise-nvtx-tracing",
    "mm-encoder-attn-backend",
    "ray-workers-use-nsight",
    "ubatch-size",
)

rule = Topic(topic="vllm-ascend: chips", kind="mirror", backends=("vllm",), platforms=("npu",))


@rule("ascend-310p-context", met_in="later", source=TUTORIAL_310P)
def ascend_310p_context(launch: Launch) -> Iterator[Report]:
    """On the 310P the attention mask is a square of the context length, so always state that length.

    From 0.15 to 0.20 the whole mask is built for any request, and one larger than the device is refused.
    """
    device, stated = launch.hardware.device, launch.spec.engine.max_model_len
    context = stated or (launch.language and launch.language.context)
    if device.series != "310P" or not context or "max-model-len" in launch.args:
        return
    mask_gib = context**2 * 2 / 2**30
    known = stated or (launch.language and default_context(launch, launch.language) == context)
    always_built = launch.uses("vllm_ascend>=0.15.0rc1,<0.21") and known and not launch.model.guessed
    overflows = always_built and device.memory_gib and mask_gib > device.memory_gib + device.spare_gib
    if overflows or (not stated and context > 2 * SAFE_310P_CONTEXT):
        yield (error if overflows else warning)(
            f"a context of {context} needs a mask of {mask_gib:.1f} GiB on the 310P",
            "State a shorter context.",
            {"engine.max_model_len": SAFE_310P_CONTEXT},
        )


@rule("ascend-cuda-setting", met_in="later", backends=("vllm", "vllm-omni"), source="vllm_ascend/platform.py")
def ascend_cuda_setting(launch: Launch) -> Iterator[Report]:
    """HCCL ignores NCCL's variables, and vllm-ascend resets the flags that are made for GPUs."""
    env = launch.spec.env
    idle = [
        flag for flag in RESET_FLAGS if launch.args.get(flag) and launch.uses("vllm_ascend>=0.18.0rc1,<0.24")
    ]
    if word(launch, "attention-backend").upper().startswith(("FLASHINFER", "TRITON", "CUTLASS", "FLEX")):
        idle.append("attention-backend")
    if idle:
        yield warning(
            f"vllm-ascend ignores {', '.join(f'--{flag}' for flag in idle)}",
            "Leave it out.",
            {f"engine.args.{flag}": None for flag in idle},
        )
    if "NCCL_SOCKET_IFNAME" in env and "HCCL_SOCKET_IFNAME" not in env and launch.pasted:
        yield warning(
            "NCCL_SOCKET_IFNAME has no effect on HCCL, which may pick another interface",
            "Use HCCL_SOCKET_IFNAME.",
            {"env.HCCL_SOCKET_IFNAME": env["NCCL_SOCKET_IFNAME"]},
        )
