"""What vLLM makes of a launch's flags and variables. A malformed value reads as not given."""

from typing import Any

from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA

FULL_MODES = ("FULL", "FULL_DECODE_ONLY", "FULL_AND_PIECEWISE")
V0_CHUNKS_ABOVE = 32768


def number(launch: Launch, flag: str) -> int | None:
    return whole(launch.settings.get(flag))


def whole(value: Any) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def word(launch: Launch, flag: str) -> str:
    value = launch.settings.get(flag)
    return value if isinstance(value, str) else ""


def section(launch: Launch, flag: str) -> dict[str, Any]:
    """The value of a flag that takes JSON."""
    value = launch.settings.get(flag)
    return value if isinstance(value, dict) else {}


def speculation(launch: Launch) -> dict[str, Any]:
    return section(launch, "speculative-config")


def switched_on(launch: Launch, variable: str) -> bool:
    return launch.spec.env.get(variable, "").strip().lower() in ("1", "true")


def attention_backend(launch: Launch) -> str:
    """The backend that the user names, or "" where vLLM chooses."""
    named = word(launch, "attention-backend")
    if not named and launch.uses("vllm<0.15"):
        named = launch.spec.env.get("VLLM_ATTENTION_BACKEND", "")
    name = named.upper().removesuffix("_VLLM_V1")
    return "" if name == "AUTO" else name


def uses_mla(launch: Launch) -> bool:
    shape = launch.language
    return bool(shape and shape.mla and launch.uses("vllm>=0.7.1")) and not switched_on(
        launch, "VLLM_MLA_DISABLE"
    )


def graph_mode(launch: Launch) -> str:
    """The graph mode on CUDA, as chosen or by default, before any attention backend lowers it."""
    compilation = section(launch, "compilation-config")
    if launch.args.get("enforce-eager"):
        return "NONE"
    if launch.spec.engine.cudagraph_mode:
        return launch.spec.engine.cudagraph_mode
    if compilation.get("full_cuda_graph"):
        return "FULL"
    level = str(launch.args.get("optimization-level", "2"))
    compiles = str(compilation.get("mode", compilation.get("level", 3))) in ("3", "VLLM_COMPILE")
    if level == "0" or not compiles or compilation.get("use_cudagraph") is False:
        return "NONE"
    return "PIECEWISE" if level == "1" or launch.uses("vllm<0.11.0rc0") else "FULL_AND_PIECEWISE"


def capability(launch: Launch) -> float | None:
    return launch.hardware.device.capability if launch.platform is CUDA else None


def kv_cache_dtype(launch: Launch) -> str:
    return word(launch, "kv-cache-dtype") or "auto"


def chosen_dtype(launch: Launch) -> str | None:
    """The dtype that the user names, by its long name."""
    name = (launch.spec.engine.dtype or "auto").lower()
    return {"auto": None, "half": "float16", "float": "float32"}.get(name, name)


def media_limit(launch: Launch, kind: str) -> int | None:
    """How many of one kind a request may hold, where a flag says."""
    if launch.args.get("language-model-only"):
        return 0
    limit = section(launch, "limit-mm-per-prompt").get(kind)
    count = limit.get("count") if isinstance(limit, dict) else limit
    return count if isinstance(count, int) else None


def takes_media(launch: Launch, *kinds: str) -> bool:
    """Whether a request may hold one of these kinds of media. If none may, their tower is not built."""
    return any(media_limit(launch, kind) != 0 for kind in kinds)


def copies_towers(args: Args) -> bool:
    """Whether each rank holds whole media towers. The second flag is the earlier spelling."""
    return args.get("mm-encoder-tp-mode") == "data" or bool(
        args.get("enable-multimodal-encoder-data-parallel")
    )


def expert_ranks(launch: Launch) -> int:
    """The ranks that share the experts: whole ones with ep, else a slice of each."""
    parallel = launch.parallel
    return parallel.tp * parallel.pcp * parallel.dp


def prefills_whole(launch: Launch, context: int) -> bool:
    chunked = launch.args.get("enable-chunked-prefill")
    if launch.uses("vllm>=0.11.1"):
        return chunked is False
    # Until then, V1 chunks whatever it is told.
    v1 = (
        switched_on(launch, "VLLM_USE_V1")
        if launch.uses("vllm<0.8")
        else launch.spec.env.get("VLLM_USE_V1") != "0"
    )
    unchunked = chunked is False or (chunked is None and context <= V0_CHUNKS_ABOVE)
    return launch.platform is CUDA and not v1 and unchunked
