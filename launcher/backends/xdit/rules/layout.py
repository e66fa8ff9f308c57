"""xDiT's degrees against its processes, the model and the picture."""

from collections.abc import Iterator

from launcher.backends.xdit.models import library_model
from launcher.backends.xdit.reading import ONE_PER_DEVICE
from launcher.backends.xdit.scripts import (
    error_if,
    handing_over,
    is_example,
    is_ours,
    is_runner,
    script_name,
    sequence_ranks,
    uses_pipeline,
)
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.fields import count, items
from launcher.rules.base import Topic, divisors

ROW_PIXELS = 16
RUNTIME_STATE = "xfuser core/distributed/runtime_state.py"

rule = Topic(topic="xDiT: layouts", kind="mirror", backends=("xdit",))


@rule("xdit-process-count", kind="own", source="xfuser config/config.py, cli.py")
def process_count(launch: Launch) -> Iterator[Report]:
    """dp x cfg x Ulysses x ring x tp x PipeFusion must equal the processes over all nodes.

    --use_cfg_parallel counts as 2. Sharding and the parallel VAE add none, unless --vae_parallel_size
    gives the VAE ranks of its own. `xdit` starts the whole product on every node unless told otherwise,
    and counts --use_cfg_parallel only when it is spelt with underscores. Our own plans derive the count.
    """
    pasted, parallel, visible = launch.pasted, launch.parallel, len(launch.hardware.ids)
    if pasted is None or pasted.processes is None or pasted.nodes is None:
        return
    guessed = pasted.processes == ONE_PER_DEVICE
    per_node = visible if guessed else pasted.processes
    started, for_vae = per_node * pasted.nodes, count(launch.args, "vae-parallel-size") or 0
    needed = parallel.world + for_vae
    if started != needed:
        # A script with a parser of its own may put the spare ranks to a use that its flags do not show.
        certain = started < needed or "model" in pasted.flags or is_ours(launch)
        flag = "--ray_world_size" if launch.args.get("use-ray") else "--nproc_per_node"
        even = needed % pasted.nodes == 0
        yield error_if(certain and not (guessed and launch.hardware.assumed))(
            f"{started} process{'es are' if started > 1 else ' is'} started, but the degrees need {needed} "
            f"({parallel.product}{f', and {for_vae} for the VAE' * bool(for_vae)})",
            f"Use {flag}={needed // pasted.nodes}, or change a degree." if even else "Change a degree.",
            *_layouts_of(launch, started - for_vae),
        )
    elif per_node > visible and parallel.world <= launch.hardware.total and not launch.args.get("use-ray"):
        yield error_if(not launch.hardware.assumed)(
            f"{per_node} processes are started on a node with {visible} visible devices",
            "Start at most one for each device, and spread the rest with --nnodes.",
        )


def _layouts_of(launch: Launch, ranks: int) -> list[Changes]:
    """Layouts of exactly this many ranks that differ in one axis."""
    parallel, options = launch.parallel, []
    for axis in dict.fromkeys([*parallel.used, "ulysses", "ring", "dp"]):
        degree, spare = divmod(ranks * getattr(parallel, axis), parallel.world)
        if degree >= 1 and not spare and (axis != "cfg" or degree <= 2):
            options.append({f"parallel.{axis}": degree})
    return [*options, {f"parallel.{axis}": 1 for axis in parallel.used} | {"parallel.ulysses": ranks}]


@rule("xdit-model-axis", source="xfuser model_executor/pipelines/; xDiT examples/")
def model_axis(launch: Launch) -> Iterator[Report]:
    """xfuser's pipeline for this model lacks the axis. The video models have no PipeFusion."""
    if is_runner(launch) or is_ours(launch):
        return
    model, used = library_model(launch.spec.model.path), launch.parallel.used
    lacks = {*(model.lacks if model else ()), *["pipefusion"] * ("_usp_" in script_name(launch))}
    subject = model.title if model else script_name(launch)
    report = error_if(script_name(launch).endswith("_example.py"))
    if axes := [axis for axis in used if axis in lacks]:
        message = f"xDiT has no {' or '.join(axes)} for {subject}"
        yield report(message, "Use another axis.", *handing_over(launch, *axes))
    for flag in sorted(lacks & launch.args.keys()):
        message = f"xDiT has no --{flag.replace('-', '_')} for {subject}"
        yield report(message, "Leave it out.", {f"engine.args.{flag}": None})


@rule("xdit-heads", kind="own", source=RUNTIME_STATE)
def heads(launch: Launch) -> Iterator[Report]:
    """Ulysses must divide the attention heads. Where the model's config is not at hand, its name decides."""
    model, parallel = library_model(launch.spec.model.path), launch.parallel
    if launch.diffusion is None and model and model.heads and model.heads % parallel.ulysses:
        fitting = [n for n in divisors(parallel.ulysses, parallel.ulysses) if model.heads % n == 0]
        yield error_if(is_runner(launch) or script_name(launch).endswith("_example.py"))(
            f"Ulysses {parallel.ulysses} does not divide {model.title}'s {model.heads} attention heads",
            "Use a degree that divides them; ring can take the rest.",
            *({"parallel.ulysses": n, "parallel.ring": sequence_ranks(launch) // n} for n in fitting),
        )


@rule("xdit-rows", source=RUNTIME_STATE)
def rows(launch: Launch) -> Iterator[Report]:
    """xfuser's pipelines deal out rows of 16 pixels, so Ulysses x ring must divide the height / 16.

    The diffusers backend has no such limit. Where the `xdit` runner uses no such pipeline, it checks a
    height of 1024 whatever was asked, and its padding for an uneven number of tokens calls a method that
    does not exist.
    """
    image, ranks = launch.spec.image, sequence_ranks(launch)
    model = library_model(launch.spec.model.path)
    if ranks == 1 or not (launch.recipe.xdit or (model and model.rows)):
        return
    height, width = image.sides
    row_count = height // ROW_PIXELS
    if is_runner(launch) and not uses_pipeline(launch):
        tokens = row_count * (width // ROW_PIXELS)
        if 1024 // ROW_PIXELS % ranks or tokens % ranks:
            yield warning(
                f"the runner needs Ulysses x ring ({ranks}) to divide both 64 and its {tokens} tokens",
                "Use a power of two, and sides that are multiples of 64.",
            )
    elif row_count % ranks:
        step = ROW_PIXELS * ranks
        yield error_if(uses_pipeline(launch))(
            f"height {height} makes {row_count} rows of {ROW_PIXELS} pixels, "
            f"which Ulysses x ring = {ranks} does not divide",
            f"Use a height that is a multiple of {step}, or other degrees.",
            *([] if launch.pasted else [{"backend": "diffusers"}]),
            {"image.height": max(1, round(height / step)) * step},
        )


@rule("xdit-stages", source="xfuser model_executor/models/transformers/base_transformer.py")
def stages(launch: Launch) -> Iterator[Report]:
    """PipeFusion needs a block in its last stage, and --attn_layer_num_for_pp must share out all blocks.

    Without that flag xfuser rounds each stage's share up, which can leave none for the last.
    """
    degree, shares = launch.parallel.pipefusion, items(launch.args, "attn-layer-num-for-pp")
    blocks = launch.diffusion.blocks if launch.diffusion and not launch.model.guessed else None
    if shares and all(type(share) is int for share in shares):
        if len(shares) != degree or (degree > 1 and blocks and sum(shares) != blocks):
            yield error(
                f"--attn_layer_num_for_pp shares {sum(shares)} blocks among {len(shares)} stages, but "
                f"PipeFusion is {degree}{f' and the model has {blocks} blocks' * bool(blocks)}",
                "Give one number for each stage, adding up to the blocks.",
                {"engine.args.attn-layer-num-for-pp": None},
            )
    elif blocks and (degree > blocks if is_ours(launch) else -(-blocks // degree) * (degree - 1) >= blocks):
        yield error_if(degree > blocks)(
            f"PipeFusion {degree} leaves its last stage none of the {blocks} blocks",
            "Lower it, or share the blocks out with --attn_layer_num_for_pp.",
            *handing_over(launch, "pipefusion"),
        )


@rule("xdit-prompts", source="xfuser model_executor/pipelines/base_pipeline.py, base_model.py")
def prompts(launch: Launch) -> Iterator[Report]:
    """Data parallelism deals the prompts out to replicas.

    The runner refuses fewer prompts than replicas. The library gives each replica the share rounded up,
    which can leave the last with an empty batch, and it generates a single prompt's image on every replica.
    """
    dp, given = launch.parallel.dp, len(launch.spec.prompts)
    if dp == 1 or given == 0 or is_ours(launch) or "dataset-path" in launch.args:
        return
    starved = given < dp if is_runner(launch) else -(-given // dp) * (dp - 1) >= given
    if starved:
        certain = is_runner(launch) or (given > 1 and is_example(launch))
        yield error_if(certain)(
            f"dp {dp} leaves a replica without a prompt of its own, since the command has {given}",
            f"Give a multiple of {dp} prompts, or use another axis.",
            *handing_over(launch, "dp"),
        )
