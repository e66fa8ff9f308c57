"""The miniature of a rehearsal: where its weights come from, and the launch that it is compared with."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace as replace_launch

from msgspec.structs import replace

from launcher.backends.vllm.nodes import uses_ray
from launcher.backends.vllm.rehearsal import kept_layers
from launcher.backends.vllm.settings import kv_cache_dtype, number, speculation, takes_media, word
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.miniature import Miniature, Precision
from launcher.core.spec import Parallel
from launcher.core.tables import WORKERS
from launcher.facts import folders
from launcher.facts.weight_faults import model_fault

# `python -m` puts the run folder on the path of the engine and of its workers.
LOADER_MODULE = "rehearsal_weights"
LOADER_TEXT = """import sys

sys.path.append({folder!r})
from miniature_weights import install

Extension = install({patterns!r}, {layers!r}, {extension!r})
"""
MOST_LAYERS = 12  # rounding errors grow with depth, and the limits were measured up to here
CPU_BATCH = 128  # for each rank of a replica
# Settings that change how the numbers are computed, and not what they should be.
MEANS = re.compile(
    r"parallel|expert|eplb|all2all|dbo|ubatch|interleave-size|distributed|device-ids|numa-bind|api-server"
    r"|\b(d?cp|dp|ep|pp|sp|spec)\b|speculative|sharded|all-reduce|fault-toler|async-scheduling|offload"
    r"|compilation|cuda-?graph|enforce-eager|optimization-level|monokernel|mm-encoder-tp"
    r"|(attention|moe|linear)-backend|(attention|kernel|additional|transfer|events)-config"
)
MEANS_IN_ENV = re.compile(r"VLLM_(PP_LAYER_PARTITION|DP_|ATTENTION_BACKEND|ASCEND_ENABLE_)")


def miniature(launch: Launch) -> Miniature:
    incomparable = _why_dummy(launch) or _why_no_logprobs(launch)
    return Miniature(
        weights=weights_text(launch),
        real=bool(_checkpoint(launch)) and not _why_dummy(launch),
        batch=batch_size(launch),
        media=media_of(launch),
        incomparable=incomparable,
        precision=_precision(launch),
        plainest=None if incomparable else _plainest(launch),
        gaps=tuple(_gaps(launch)),
    )


def loader_of(launch: Launch) -> tuple[Args, dict[str, str]]:
    """The flag and the file that put our weights in place of the dummy ones."""
    if not launch.spec.rehearse or _why_dummy(launch):
        return {}, {}
    text = LOADER_TEXT.format(
        folder=str(WORKERS / "served"),
        patterns=_checkpoint(launch),
        layers=launch.language and launch.language.layers,
        extension=word(launch, "worker-extension-cls") or None,
    )
    return {"worker-extension-cls": f"{LOADER_MODULE}.Extension"}, {f"{LOADER_MODULE}.py": text}


def weights_text(launch: Launch) -> str:
    source = "dummy" if _why_dummy(launch) else "the checkpoint's" if _checkpoint(launch) else "seeded"
    kept, layers = kept_layers(launch), launch.language and launch.language.layers
    return f"{source} weights" + f" and {kept} of {layers} layers" * (kept != layers)


def unattended(launch: Launch) -> str:
    """The end of the sentence that announces a rehearsal."""
    tail = ". Nothing sends requests to a pod or a detached job: it shows only the start, and stays up"
    return "" if launch.spec.is_followed else tail


def batch_size(launch: Launch) -> int:
    """vLLM's defaults are in get_batch_defaults, engine/arg_utils.py."""
    device, parallel = launch.hardware.device, launch.parallel
    if not launch.platform.has_devices:
        usual = CPU_BATCH * parallel.tp * parallel.pp
    else:
        large = (device.memory_gib or 0) >= 70 and "a100" not in device.name.lower()
        usual = 1024 if large else 256
    chosen = number(launch, "max-num-seqs")
    return parallel.dp * (chosen or min(usual, number(launch, "max-num-batched-tokens") or usual))


def media_of(launch: Launch) -> tuple[str, ...]:
    shape = launch.language
    towers = {"image": shape.vision, "audio": shape.audio} if shape else {}
    return tuple(kind for kind, tower in towers.items() if tower and takes_media(launch, kind))


def _why_dummy(launch: Launch) -> str | None:
    """Why the weights must be vLLM's dummy ones, which differ with the split and give flat logits."""
    layers = kept_layers(launch)
    if not launch.spec.is_followed:
        return "the launcher does not stay with the run"
    if not launch.uses("vllm>=0.10"):
        return "before vLLM 0.10 the miniature has only dummy weights"
    if uses_ray(launch) or launch.variable("PYTHONSAFEPATH"):
        return "with Ray or PYTHONSAFEPATH, the workers cannot import the miniature's loader"
    if not layers:
        return "the model's depth is not known"
    if layers > MOST_LAYERS:
        return f"this launch needs {layers} layers, and only up to {MOST_LAYERS} are compared"
    quantised = launch.spec.engine.quantization or (launch.language and launch.language.quantization)
    if quantised and not _quantises_on_load(launch) and not _checkpoint(launch):
        return "quantised weights cannot be seeded, and the checkpoint is not on disk"
    return None


def _why_no_logprobs(launch: Launch) -> str | None:
    if speculation(launch) and not launch.uses("vllm>=0.12"):
        return "before vLLM 0.12, speculation gives no log-probabilities to rely on"
    if word(launch, "logprobs-mode").startswith("processed"):
        return "--logprobs-mode gives the sampler's numbers, not the model's"
    return None


def _checkpoint(launch: Launch) -> list[str]:
    """Patterns for its safetensors files, where all are on disk. Other machines may have other caches."""
    from launcher.facts import hub

    spec, path = launch.spec, str(launch.spec.model.path)
    if spec.scheduler == "ssh":
        return _checkpoint_on_hosts(launch)
    folder = folders.local_path(path) if folders.is_folder(folders.local_path(path)) else None
    if not folder and hub.is_hub_id(path) and spec.is_local and spec.platform.nodes == 1:
        env, revision = {**os.environ, **spec.env}, word(launch, "revision") or "main"
        modelscope = launch.backend.uses_modelscope(spec)
        folder = hub.modelscope_folder(path, env) if modelscope else hub.cached_folder(path, revision, env)
    with suppress(OSError):
        files = folders.weight_files(folder) if folder and not model_fault(folder) else []
        return _patterns(map(str, files))
    return []


def _checkpoint_on_hosts(launch: Launch) -> list[str]:
    from launcher.facts.hosts import all_reached
    from launcher.facts.hosts.weights import weights_on_hosts

    path = str(launch.spec.model.path)
    if launch.mode != "run" or not path.startswith("/") or not all_reached(launch.spec):
        return []
    first, *others = weights_on_hosts(launch.spec)
    same = first.loaded.keys() >= set(first.indexed) and all(one.loaded == first.loaded for one in others)
    return _patterns(f"{path}/{name}" for name in first.loaded) if same else []


def _patterns(files: Iterable[str]) -> list[str]:
    paths = (glob.escape(file) for file in files if file.endswith(".safetensors"))
    return sorted({folders.SHARD.sub(r"\1-*-of-\3\4", path) for path in paths})


def _quantises_on_load(launch: Launch) -> bool:
    found = launch.language and launch.language.quantization
    return bool(found and found.origin == "flag" and found.method == "fp8")


def _precision(launch: Launch) -> Precision:
    shape, engine = launch.language, launch.spec.engine
    cache = kv_cache_dtype(launch)
    if not shape or shape.quantization or engine.quantization or cache not in ("auto", "float16", "bfloat16"):
        return "quantised"
    if shape.experts or shape.sparse_mla:
        return "routed"
    exact = engine.dtype in ("float32", "float") and cache == "auto" and not shape.hybrid
    return "float32" if exact else "16 bits"


def _plainest(launch: Launch) -> Launch | None:
    """Eager, on one rank where that fits. It is started only on this machine, to wait in no queue."""
    spec = launch.spec
    if not spec.is_local or spec.platform.nodes > 1:
        return None
    args = {flag: value for flag, value in launch.args.items() if not MEANS.search(flag)}
    engine = replace(
        spec.engine,
        args=args | {"enforce-eager": True},
        cudagraph_mode=None,
        quantization=None if _quantises_on_load(launch) else spec.engine.quantization,
    )
    env = {name: value for name, value in spec.env.items() if not MEANS_IN_ENV.match(name)}
    plain = replace_launch(launch, spec=replace(spec, parallel=Parallel(), engine=engine, env=env))
    if spec.parallel.world > 1 and plain.memory and plain.memory.likely_overflows:
        split = Parallel(tp=spec.parallel.tp, pp=spec.parallel.pp)
        plain = replace_launch(plain, spec=replace(plain.spec, parallel=split))
    same = (plain.parallel.used, engine, env) == (spec.parallel.used, spec.engine, spec.env)
    return None if same else plain


def _gaps(launch: Launch) -> Iterator[str]:
    if kept_layers(launch) != (launch.language and launch.language.layers):
        yield "the memory, speed and load time of the whole model, and faults of its later layers"
    draft = speculation(launch)
    if draft and not re.search("ngram|suffix", str(draft.get("method") or draft.get("model"))):
        yield "accepted draft tokens: the draft has dummy weights"
    if launch.args.get("enable-lora"):
        yield "requests to LoRA adapters"
