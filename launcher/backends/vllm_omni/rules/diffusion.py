"""What vLLM-Omni really splits for a diffusion model, and which of its features exclude each other."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from launcher.backends.vllm.settings import number, word
from launcher.backends.vllm_omni.deploy import stage_names
from launcher.backends.vllm_omni.settling import DIFFUSION_FAMILIES
from launcher.backends.vllm_omni.stages import diffusion_ranks
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic, divisors

DATA = "vllm_omni/diffusion/data.py"
MODELS = "vllm_omni/diffusion/models"
# The releases in which each family implements each feature. It lacks those that are not listed.
FEATURES = {
    "qwen-image": {
        "ulysses": "vllm_omni>=0.12.0rc1",
        "ring": "vllm_omni>=0.12.0rc1",
        "tp": "vllm_omni>=0.14.0rc1",
        "cfg": "vllm_omni>=0.14.0rc1",
        "hsdp": "vllm_omni>=0.19",
        "steps": "vllm_omni>=0.18.0rc1",
    },
    "flux": {"tp": "vllm_omni>=0.14.0", "cfg": "vllm_omni>=0.14.0", "hsdp": "vllm_omni>=0.17"},
    "sd3": {"tp": "vllm_omni>=0.15", "cfg": "vllm_omni>=0.14.0"},
}
T5_HEADS = 64
CACHE_BACKENDS = ("none", "cache_dit", "tea_cache", "mag_cache", "sea_cache", "step_cache")
CACHE_ALIASES = ("stepcache", "step_cache_dit")
# By a pattern for the model's name: the releases with a TeaCache extractor, or None where none has one.
TEA_CACHE = {
    r"z.image": "vllm_omni>=0.14.0rc1",
    r"flux\.?1|longcat.image": "vllm_omni>=0.19.0rc1",
    r"wan2|stable.diffusion.3|hunyuan.?video|ovis.image": None,
}
Z_IMAGE_HEADS = 30

rule = Topic(topic="vLLM-Omni: diffusion", kind="mirror", backends=("vllm-omni",))


def _is_named(launch: Launch, pattern: str) -> bool:
    """For models without a recipe, and only where vLLM-Omni runs its own pipeline for them."""
    own = word(launch, "diffusion-load-format") in ("", "default") and "model-class-name" not in launch.args
    return own and bool(re.match(pattern, PurePath(launch.spec.model.path or "").name, re.IGNORECASE))


def _lacks(launch: Launch, feature: str) -> bool:
    features = FEATURES.get(launch.spec.model.family)
    if features is None or word(launch, "diffusion-load-format") not in ("", "default"):
        return False
    return feature not in features or not launch.uses(features[feature])


@rule("omni-axis-ignored", source=f"{MODELS}; vllm_omni/diffusion/registry.py")
def omni_axis_ignored(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni starts the ranks for any degree, whether or not the model implements that axis.

    FLUX and SD3 have no sequence parallelism there, and none of the three has pp. Its dp ranks all
    work on one request, except under distributed layerwise offload.
    """
    route, used = launch.route, launch.parallel.used
    # For a config, axis-unsupported names what the route lacks on every release.
    axes = [axis for axis in used if launch.pasted or (route and axis in route.axes)]
    if stage_names(launch):
        idle = [axis for axis in axes if axis in ("ulysses", "ring", "cfg")]
    else:
        idle = [axis for axis in axes if axis not in ("dp", "ep") and _lacks(launch, axis)]
    if idle:
        # The ranks still share the weights under HSDP.
        yield (warning if launch.args.get("use-hsdp") else error)(
            f"vllm-omni {launch.versions.known['vllm_omni']} has no {' or '.join(idle)} for "
            f"{launch.recipe.title}, so the extra ranks would split nothing",
            "Use an axis that it has: `launch list` shows them.",
            dict.fromkeys((f"parallel.{axis}" for axis in idle), 1),
        )
    offloads = launch.args.keys() & {"enable-distributed-layerwise-offload", "diffusion-offload-config"}
    if "dp" in axes and launch.spec.model.family in DIFFUSION_FAMILIES and not offloads:
        yield warning(
            f"the {used['dp']} dp ranks would all work on the same request, so they add no throughput",
            "Start one server for each replica.",
            {"parallel.dp": 1},
        )


@rule("omni-npu-ring", platforms=("npu",), source="https://github.com/vllm-project/vllm-omni/issues/755")
def omni_npu_ring(launch: Launch) -> Iterator[Report]:
    """On NPU, vLLM-Omni's ring attention falls back to a PyTorch operator that torch_npu lacks."""
    parallel = launch.parallel
    if launch.pasted and parallel.ring > 1 and not stage_names(launch) and not _lacks(launch, "ring"):
        yield error(
            f"ring {parallel.ring} calls an attention operator that NPU lacks",
            "Use Ulysses.",
            {"parallel.ring": 1, "parallel.ulysses": parallel.ulysses * parallel.ring},
            {"parallel.ring": 1},
        )


@rule("omni-hsdp", versions="vllm_omni>=0.16.0rc1", source=DATA)
def omni_hsdp(launch: Launch) -> Iterator[Report]:
    """HSDP shards the weights over the ranks of Ulysses, ring and cfg, or over ranks of its own.

    It excludes tp and dp, and from 0.28 pp and ep. Its shards times its replicas must equal those ranks.
    """
    if not launch.args.get("use-hsdp") or launch.spec.stages:
        return
    off: Changes = {
        f"engine.args.{flag}": None for flag in ("use-hsdp", "hsdp-shard-size") if flag in launch.args
    }
    used = launch.parallel.used
    excluded = {
        "tp": "vllm_omni>=0.16.0rc1",
        "dp": "vllm_omni>=0.19",
        "pp": "vllm_omni>=0.28.0rc1",
        "ep": "vllm_omni>=0.28.0rc1",
    }
    clashing = [axis for axis, versions in excluded.items() if axis in used and launch.uses(versions)]
    shards, copies = number(launch, "hsdp-shard-size") or -1, number(launch, "hsdp-replicate-size") or 1
    ranks = launch.parallel.world * (number(launch, "allgather-degree") or 1)
    if clashing:
        without = {f"parallel.{axis}": False if axis == "ep" else 1 for axis in clashing}
        yield error(
            f"HSDP cannot be combined with {' or '.join(clashing)}", "Keep one of them.", without, off
        )
    elif _lacks(launch, "hsdp"):
        yield error(f"this release has no HSDP for {launch.recipe.title}", "Use tp or offloading.", off)
    elif shards == -1 and ranks == 1:
        yield error(
            "HSDP on its own needs its size", "Give --hsdp-shard-size.", {"engine.args.hsdp-shard-size": 2}
        )
    elif ranks > 1 and (ranks % copies if shards == -1 else shards * copies != ranks):
        sizes = f"{copies} replicas" if shards == -1 else f"{shards} shards x {copies} replicas"
        yield error(
            f"HSDP's {sizes} do not make the {ranks} ranks of the other degrees",
            "Make them equal.",
            {"engine.args.hsdp-shard-size": ranks, "engine.args.hsdp-replicate-size": 1},
        )


def _z_image_degrees(launch: Launch) -> Iterator[Report]:
    tp, ulysses = launch.parallel.tp, launch.parallel.ulysses
    if tp > 2:
        message = f"tp {tp} does not divide both Z-Image's {Z_IMAGE_HEADS} heads and its 64 output channels"
        yield error(message, "Use 2.", {"parallel.tp": 2})
    elif Z_IMAGE_HEADS // tp % ulysses and word(launch, "ulysses-mode") != "advanced_uaa":
        yield error(
            f"Ulysses {ulysses} does not divide Z-Image's {Z_IMAGE_HEADS // tp} heads on each rank",
            "Let it pad the heads, or use a degree that divides them.",
            {"engine.args.ulysses-mode": "advanced_uaa"},
            {"parallel.ulysses": 1},
        )


@rule("omni-diffusion-degrees", source=f"{DATA}; {MODELS}/t5_encoder")
def omni_diffusion_degrees(launch: Launch) -> Iterator[Report]:
    """The limits of a diffusion model's degrees.

    cfg is at most 2 until 0.16, and 3 until 0.25. FLUX's tp also splits T5's 64 heads. All-gather
    excludes Ulysses and ring. From 0.28, --num-gpus must be a multiple of the other degrees. Z-Image has
    30 heads, and takes tp 2 at most.
    """
    parallel = launch.parallel
    if stage_names(launch):
        return
    most = 2 if launch.uses("vllm_omni<0.17") else 3
    if parallel.cfg > most and launch.uses("vllm_omni>=0.14,<0.26.0rc1"):
        yield error(
            f"cfg is at most {most} in this release, not {parallel.cfg}", "Use 2.", {"parallel.cfg": 2}
        )
    if launch.spec.model.family == "flux" and T5_HEADS % parallel.tp and launch.uses("vllm_omni>=0.18.0rc1"):
        yield error(
            f"tp {parallel.tp} does not divide the {T5_HEADS} heads of FLUX's text encoder",
            "Use 2, 4 or 8.",
            *({"parallel.tp": n} for n in divisors(8, parallel.tp)),
        )
    if _is_named(launch, "z.image") and launch.uses("vllm_omni>=0.14.0,<0.33"):
        yield from _z_image_degrees(launch)
    gathered = number(launch, "allgather-degree") or 1
    if gathered > 1 and parallel.ulysses * parallel.ring > 1 and launch.uses("vllm_omni<0.31.0rc1"):
        drop = {"engine.args.allgather-degree": None}
        yield error("--allgather-degree excludes Ulysses and ring", "Keep one of them.", drop)
    gpus = number(launch, "num-gpus")
    if gpus and not launch.spec.stages and launch.uses("vllm_omni>=0.28.0rc1"):
        ranks = diffusion_ranks(launch, with_spare=False)
        fixed = parallel.dp > 1 or launch.args.get("use-hsdp")
        if gpus % ranks or (fixed and gpus != ranks):
            message = f"--num-gpus {gpus} does not fit the {ranks} ranks of the degrees"
            yield error(message, "Leave it out.", {"engine.args.num-gpus": None})


@rule("omni-too-few-devices", source="vllm_omni/engine/stage_init_utils.py")
def omni_too_few_devices(launch: Launch) -> Iterator[Report]:
    """HSDP, all-gather and --num-gpus start ranks beyond the degrees, and each needs a device."""
    ranks, have = diffusion_ranks(launch), len(launch.hardware.ids)
    if not launch.spec.stages and not launch.hardware.absent and ranks > have >= launch.parallel.world:
        state = "assumed" if launch.hardware.assumed else "visible"
        yield error(f"the launch starts {ranks} ranks, with {have} devices {state}", "Start fewer ranks.")


def _lacks_tea_cache(launch: Launch) -> bool:
    return any(
        _is_named(launch, pattern) and not (versions and launch.uses(versions))
        for pattern, versions in TEA_CACHE.items()
    )


@rule("omni-diffusion-feature", source="vllm_omni/diffusion/worker/diffusion_model_runner.py")
def omni_diffusion_feature(launch: Launch) -> Iterator[Report]:
    """A cache backend must be spelt as the engine does, and step execution takes none.

    Of the three families, only Qwen-Image can run step by step. TeaCache needs code for each transformer,
    which Wan and SD3 lack.
    """
    cache = word(launch, "cache-backend") or "none"
    if cache not in (*CACHE_BACKENDS, *CACHE_ALIASES) and "<" not in cache:
        spelt = [
            name for name in CACHE_BACKENDS if name.replace("_", "") == re.sub(r"\W|_", "", cache.lower())
        ]
        yield error(
            f"there is no cache backend {cache}",
            f"Use one of: {', '.join(CACHE_BACKENDS)}.",
            *({"engine.args.cache-backend": name} for name in spelt),
        )
    if cache == "tea_cache" and _lacks_tea_cache(launch):
        other = {"engine.args.cache-backend": "cache_dit"}
        yield error("this release has no TeaCache for the model's transformer", "Use cache_dit.", other)
    if launch.args.get("step-execution"):
        off = {"engine.args.step-execution": None}
        if _lacks(launch, "steps"):
            yield error(f"{launch.recipe.title} has no step execution", "Leave it out.", off)
        elif cache != "none":
            yield error(
                f"with step execution, the cache backend {cache} fails every request", "Keep one.", off
            )


@rule("omni-full-compile", versions="vllm_omni>=0.26.0rc1", source=DATA)
def omni_full_compile(launch: Launch) -> Iterator[Report]:
    """Compiling the whole transformer as one graph excludes Ulysses, ring, HSDP and offloading."""
    if word(launch, "diffusion-compile-granularity") != "full" or stage_names(launch):
        return
    others: list[str] = [axis for axis in ("ulysses", "ring") if axis in launch.parallel.used]
    others += ["HSDP"] * bool(launch.args.get("use-hsdp"))
    others += ["offloading"] * (launch.spec.engine.offload != "none")
    if others:
        regional = {"engine.args.diffusion-compile-granularity": "regional"}
        yield error(f"full compilation excludes {' and '.join(others)}", "Compile by region.", regional)


@rule("omni-cfg-idle", source=f"{MODELS}/qwen_image/cfg_parallel.py")
def omni_cfg_idle(launch: Launch) -> Iterator[Report]:
    """cfg gives a second rank the unguided pass, which FLUX and Qwen-Image make only on request."""
    for_clients = launch.pasted or launch.spec.workload == "serve"
    if launch.parallel.cfg > 1 and launch.spec.model.family in ("flux", "qwen-image") and for_clients:
        yield note("cfg helps only requests with a negative prompt and true_cfg_scale above 1")
