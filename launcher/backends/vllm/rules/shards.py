"""tp and pp against what a language model can split."""

import re
from collections.abc import Iterator
from math import ceil, gcd

from launcher.backends.vllm.settings import copies_towers, takes_media, uses_mla, whole
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic, divisors

VOCABULARY_PADDING = 64
# Their towers split over tp with no fallback. Those of many other models replicate themselves.
SPLIT_TOWERS = re.compile(r"qwen2(_5)?_vl|qwen3_vl|qwen3_5|glm4v|ernie4_5_moe_vl")
STATE_HEAD_KEYS = ("linear_num_key_heads", "linear_num_value_heads", "mamba_num_heads", "mamba_n_heads")

rule = Topic(topic="vLLM: splitting the model", kind="mirror", backends=("vllm",))


def lower_tp(launch: Launch) -> list[Changes]:
    """Layouts with a smaller tp, those first that keep the devices busy through pp."""
    parallel, heads = launch.parallel, launch.language and launch.language.heads
    options: list[Changes] = []
    for tp in [tp for tp in divisors(heads or parallel.tp, parallel.tp) if tp < parallel.tp][:5]:
        lowered: Changes = {"parallel.tp": tp}
        if tp % parallel.dcp:
            lowered["parallel.dcp"] = gcd(tp, parallel.dcp)
        if parallel.tp % tp == 0:
            options.append(lowered | {"parallel.pp": parallel.pp * parallel.tp // tp})
        options.append(lowered)
    return sorted(options, key=lambda option: "parallel.pp" not in option)


def _indivisible(launch: Launch, what: str) -> Report:
    message = f"tp {launch.parallel.tp} does not divide the model's {what}"
    return error(message, "Lower tp, and give the other devices to pp or dp.", *lower_tp(launch))


@rule("tp-heads", kind="own", source="vllm config/model.py, verify_with_parallel_config")
def tp_heads(launch: Launch) -> Iterator[Report]:
    """Each tp rank takes an equal number of the query heads."""
    shape = launch.language
    if shape and shape.heads and shape.heads % launch.parallel.tp:
        yield _indivisible(launch, f"{shape.heads} attention heads")


@rule("tp-kv-heads", kind="own", source="vllm model_executor/layers/linear.py, QKVParallelLinear")
def tp_kv_heads(launch: Launch) -> Iterator[Report]:
    """Key-value heads are split when tp divides them, and copied when they divide tp. Nothing else loads.

    vLLM finds this only in its workers. An MLA model has one shared latent in place of these heads.
    """
    shape, tp = launch.language, launch.parallel.tp
    if not (shape and shape.kv_heads) or uses_mla(launch) or shape.kv_heads == shape.heads:
        return
    if shape.kv_heads % tp and tp % shape.kv_heads:
        yield error(
            f"the model's {shape.kv_heads} key-value heads can neither be split nor copied over tp {tp}",
            "Use a tp that divides them, or is a multiple of them.",
            *lower_tp(launch),
        )


@rule("tp-state-heads", kind="own", source="vllm model_executor/layers/mamba/")
def tp_state_heads(launch: Launch) -> Iterator[Report]:
    """The heads of linear-attention and Mamba layers are split over tp, and are never copied."""
    shape = launch.language
    for key in STATE_HEAD_KEYS if shape and shape.hybrid else ():
        if shape and (heads := whole(shape.config.get(key))) and heads % launch.parallel.tp:
            yield _indivisible(launch, f"{heads} heads of linear attention or state ({key})")
            return


@rule("tp-width", kind="own", source="vllm model_executor/layers/vocab_parallel_embedding.py, linear.py")
def tp_width(launch: Launch) -> Iterator[Report]:
    """The feed-forward layers and the vocabulary, padded to a multiple of 64, are split equally over tp.

    So a tp of 3, 5, 6 or 7 seldom loads, even where it divides the heads.
    """
    shape, tp = launch.language, launch.parallel.tp
    if not (shape and shape.heads) or shape.heads % tp:
        return
    padded = ceil((shape.vocab or 0) / VOCABULARY_PADDING) * VOCABULARY_PADDING
    if padded % tp and not launch.args.get("enable-lora"):  # which pads further
        yield _indivisible(launch, f"vocabulary of {padded}")
    elif (
        shape.width
        and shape.width % tp
        and not (shape.experts or shape.hybrid)
        and "hidden_act" in shape.config
    ):
        yield _indivisible(launch, f"feed-forward width of {shape.width}")


@rule("tp-vision-heads", source="vllm model_executor/models/qwen2_5_vl.py, glm4_1v.py")
def tp_vision_heads(launch: Launch) -> Iterator[Report]:
    """A vision tower is split over tp too, unless --mm-encoder-tp-mode data gives each rank a whole one."""
    shape, tp = launch.language, launch.parallel.tp
    if not (shape and shape.vision and SPLIT_TOWERS.match(shape.model_type)):
        return
    if copies_towers(launch.args) or not takes_media(launch, "image", "video"):
        return
    heads, width = shape.vision.heads, shape.vision.width if shape.model_type.startswith("qwen") else None
    what = f"{heads} heads" if heads and heads % tp else f"width of {width}" if width and width % tp else None
    if what:
        whole_towers: list[Changes] = [{"engine.args.mm-encoder-tp-mode": "data"}]
        yield error(
            f"tp {tp} does not divide the vision tower's {what}",
            "Give each rank a whole tower, or lower tp.",
            *(whole_towers if launch.uses("vllm>=0.11") else []),
            *lower_tp(launch),
        )


@rule("pp-layers", versions="vllm>=0.5.4", source="vllm distributed/utils.py, get_pp_indices")
def pp_layers(launch: Launch) -> Iterator[Report]:
    """The layers need not divide by pp. VLLM_PP_LAYER_PARTITION must give each stage its count of them."""
    pp, layers = launch.parallel.pp, launch.language and launch.language.layers
    given = launch.spec.env.get("VLLM_PP_LAYER_PARTITION")
    if given is None or pp == 1:
        if layers and pp > layers:
            message = f"pp {pp} leaves stages with none of the model's {layers} layers"
            yield warning(message, "Lower pp.", {"parallel.pp": layers})
        return
    counts = [int(part) for part in given.split(",") if re.fullmatch(r"\s*\d{1,6}\s*", part)]
    if len(counts) != given.count(",") + 1 or len(counts) != pp or (layers and sum(counts) != layers):
        total = f" that add up to the model's {layers} layers" if layers else ""
        yield error(
            f"VLLM_PP_LAYER_PARTITION={given} must hold {pp} numbers{total}",
            "Correct it, or let vLLM share the layers out.",
            {"env.VLLM_PP_LAYER_PARTITION": None},
        )
