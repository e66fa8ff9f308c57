"""What vLLM-Omni really splits for a diffusion model, and the limits of its degrees."""

from collections.abc import Iterator

from launcher.backends.vllm.settings import number, word
from launcher.backends.vllm_omni.deploy import stage_names
from launcher.backends.vllm_omni.stages import diffusion_ranks
from launcher.backends.vllm_omni.terms import family_lacks, is_named
from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic, divisors

DATA = "vllm_omni/diffusion/data.py"
MODELS = "vllm_omni/diffusion/models"
Z_IMAGE_HEADS = 30

rule = Topic(topic="vLLM-Omni: diffusion", kind="mirror", backends=("vllm-omni",), met_in="later")


@rule("omni-axis-ignored", source=f"{MODELS}; vllm_omni/diffusion/registry.py")
def omni_axis_ignored(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni starts the ranks for any degree, whether or not the model implements that axis.

    Several models have no sequence parallelism there, and none that we know has pp. Its dp ranks all
    work on one request, except under distributed layerwise offload.
    """
    route, used = launch.route, launch.parallel.used
    # For a config, axis-unsupported names what the route lacks on every release.
    axes = [axis for axis in used if launch.pasted or (route and axis in route.axes)]
    if stage_names(launch):
        idle = [axis for axis in axes if axis in ("ulysses", "ring", "cfg")]
    else:
        idle = [axis for axis in axes if axis not in ("dp", "ep") and family_lacks(launch, axis)]
    if idle:
        # The ranks still share the weights under HSDP.
        yield (warning if launch.args.get("use-hsdp") else error)(
            f"vllm-omni {launch.versions.known['vllm_omni']} has no {' or '.join(idle)} for "
            f"{launch.recipe.title}, so the extra ranks would split nothing",
            "Use an axis that it has: `launch list` shows them.",
            dict.fromkeys((f"parallel.{axis}" for axis in idle), 1),
        )
    offloads = launch.args.keys() & {"enable-distributed-layerwise-offload", "diffusion-offload-config"}
    if "dp" in axes and launch.recipe.omni and not offloads:
        yield warning(
            f"the {used['dp']} dp ranks would all work on the same request, so they add no throughput",
            "Start one server for each replica.",
            {"parallel.dp": 1},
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

    cfg is at most 2 until 0.16, and 3 until 0.25. tp may also split the text encoder's heads. All-gather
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
    traits = launch.recipe.omni
    heads = traits and traits.encoder_heads
    if traits and heads and heads % parallel.tp and launch.uses(str(traits.checks_encoder_heads)):
        yield error(
            f"tp {parallel.tp} does not divide the {heads} heads of {launch.recipe.title}'s text encoder",
            "Use 2, 4 or 8.",
            *({"parallel.tp": n} for n in divisors(8, parallel.tp)),
        )
    if is_named(launch, "z.image") and launch.uses("vllm_omni>=0.14.0,<0.33"):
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
