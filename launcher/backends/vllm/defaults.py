"""What the plan chooses where the user did not."""

from math import ceil
from typing import Any

from msgspec.structs import replace

from launcher.backends.vllm.graphs import full_graph_hazard
from launcher.backends.vllm.miniature import unattended, weights_text
from launcher.backends.vllm.rehearsal import rehearsal_args
from launcher.backends.vllm.settings import FULL_MODES, graph_mode
from launcher.backends.vllm.spellings import with_long_names
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape

TRACED_ONLY: Args = {"compilation-config": {"mode": "DYNAMO_TRACE_ONCE", "backend": "eager"}}
CPU_CONTEXT = 4096
CPU_CACHE_VARIABLE = "VLLM_CPU_KVCACHE_SPACE"
# Most processors emulate bfloat16 slowly, and below this size twice the memory is no burden.
FLOAT32_PARAMETERS = 1.5e9


def settle(launch: Launch) -> Launch:
    launch = with_long_names(launch)
    if launch.pasted:
        return launch
    launch = _with_safe_graphs(launch)
    if not launch.platform.has_devices:
        launch = _fitted_to_a_laptop(launch)
    if launch.spec.rehearse:
        reason = f"the rehearsal uses {weights_text(launch)}, so its text is noise"
        launch = _with_engine(launch, reason + unattended(launch), args=rehearsal_args(launch))
    return launch


def _with_engine(launch: Launch, reason: str, **changes: Any) -> Launch:
    return launch.deciding(reason, replace(launch.spec, engine=replace(launch.spec.engine, **changes)))


def _with_safe_graphs(launch: Launch) -> Launch:
    hazard = full_graph_hazard(launch)
    if not hazard or launch.spec.engine.cudagraph_mode or graph_mode(launch) not in FULL_MODES:
        return launch
    reason = f"engine.cudagraph_mode=PIECEWISE: with dcp, this release's default full graph {hazard}"
    return _with_engine(launch, reason, cudagraph_mode="PIECEWISE")


def _fitted_to_a_laptop(launch: Launch) -> Launch:
    """vLLM's own defaults compile for minutes, and reserve most of the machine's memory."""
    engine, shape, args = launch.spec.engine, launch.language, launch.args
    chosen = []
    if not (engine.cudagraph_mode or {"enforce-eager", "compilation-config", "optimization-level"} & {*args}):
        # An eager worker skips its warm-up, which is where a later pp stage gets its input buffers.
        warms_up = launch.parallel.pp > 1 and launch.uses("vllm>=0.30")
        engine = replace(engine, args=args | (TRACED_ONLY if warms_up else {"enforce-eager": True}))
        chosen.append("no compilation")
    if not engine.max_model_len and "max-model-len" not in args:
        engine = replace(engine, max_model_len=min(CPU_CONTEXT, (shape and shape.context) or CPU_CONTEXT))
        chosen.append(f"a context of {engine.max_model_len}")
    if not engine.dtype and shape and not (shape.quantization or engine.quantization) and _is_small(shape):
        engine = replace(engine, dtype="float32")
        chosen.append("float32")
    env = launch.spec.env
    if not (engine.memory_fraction or "kv-cache-memory-bytes" in args or CPU_CACHE_VARIABLE in env):
        gib = _cache_gib(shape, engine.max_model_len or CPU_CONTEXT)
        env = env | {CPU_CACHE_VARIABLE: str(gib)}
        chosen.append(f"{gib} GiB of KV cache for each rank")
    if not chosen:
        return launch
    return launch.deciding(f"on cpu: {', '.join(chosen)}", replace(launch.spec, engine=engine, env=env))


def _is_small(shape: LanguageShape) -> bool:
    if shape.experts or not (shape.layers and shape.hidden):
        return False
    return shape.hidden * (12 * shape.layers * shape.hidden + (shape.vocab or 0)) < FLOAT32_PARAMETERS


def _cache_gib(shape: LanguageShape | None, context: int) -> int:
    """Room for one whole context in float32, with a tenth to spare."""
    if not (shape and shape.layers and shape.kv_heads and shape.head_dim):
        return 2
    width = shape.head_dim * (4 if shape.mla else 2 * shape.kv_heads)
    return ceil(1.1 * context * shape.layers * width * 4 / 2**30)
