"""A language model's weights on one rank: what tp, pp and the expert ranks divide, and what they copy."""

import re
from math import ceil

from launcher.backends.vllm.memory.cache import attention_layers
from launcher.backends.vllm.memory.engine import Engine
from launcher.backends.vllm.memory.precision import weight_bytes
from launcher.backends.vllm.settings import copies_towers
from launcher.core.memory import GIB, Size
from launcher.core.shape import Tower
from launcher.facts.fields import count, section

# Their feed-forward has two matrices, not three.
UNGATED = re.compile(
    r"gpt(2|j|_neo|_bigcode)|opt|bloom|falcon$|phi$|starcoder|mpt|nemotron|.*bert|whisper|arcee"
)
# How much of the formulas' figure is certain for a model type that they were not written for.
UNFAMILIAR_SHARE = 0.4


def weights_gib(engine: Engine) -> dict[str, Size]:
    shape, parallel = engine.shape, engine.parallel
    hidden, layers, experts = shape.hidden or 0, shape.layers or 0, shape.experts
    matrices = 2 if UNGATED.match(engine.kind) else 3
    sparse = experts.layers if experts else 0
    dense = layers if shape.config.get("enable_moe_block") else max(0, layers - sparse)
    if isinstance(pattern := shape.config.get("hybrid_override_pattern"), str):
        dense = pattern.count("-")
    column = matrices * hidden / parallel.tp
    counts = {
        "attention": _attention(engine),
        "dense": Size(dense * column * (shape.width or 4 * hidden), dense * column * (shape.width or 0)),
    }
    if experts:
        shared = sparse * column * experts.shared_width
        one = sparse * matrices * (engine.stated("moe_latent_size") or hidden) * experts.width
        counts |= {"shared": Size(shared, shared), "experts": Size(*(one * n for n in _experts_held(engine)))}

    fullest, average = engine.layer_share()
    sure = 1 if engine.familiar else UNFAMILIAR_SHARE
    parts = {}
    for part, number in counts.items():
        each = weight_bytes(engine, part)
        parts[part] = Size(
            number.likely * each.likely * fullest / GIB,
            number.least * each.least * average * sure / GIB,
        )
    table = (shape.vocab or 0) * hidden / parallel.tp * engine.element_bytes / GIB
    packed = weight_bytes(engine, "dense").least < 1 and not (shape.quantization and shape.quantization.bits)
    tables = 1 if shape.tied or (shape.tied is None and engine.kind.startswith(("gemma", "gpt2"))) else 2
    # A quantised checkpoint may pack its output layer, and a model that only embeds has none.
    plain = shape.tied is False and shape.quantization is None and _generates(engine)
    least_tables = 0 if packed else (2 if plain else 1) * average * sure
    return {
        "attention": parts["attention"],
        "feed-forward": Size(*map(sum, zip(parts["dense"], parts.get("shared", Size(0, 0)), strict=True))),
        "experts": parts.get("experts", Size(0, 0)),
        "embeddings": Size(table * (tables if parallel.pp == 1 else 1), table * least_tables),
        "encoders": Size(towers_gib(engine, shape.vision, shape.audio), 0),
    }


def _generates(engine: Engine) -> bool:
    asked = {str(engine.args.get(flag, "auto")) for flag in ("runner", "task", "convert")}
    by_name = engine.shape.architecture.endswith(("CausalLM", "Generation"))
    return by_name and asked <= {"auto", "generate", "none"}


def _attention(engine: Engine) -> Size:
    """The weights of every layer's attention, or of whatever mixes tokens in its place."""
    shape, tp = engine.shape, engine.parallel.tp
    hidden, heads = shape.hidden or 0, (shape.heads or 0) / tp
    if shape.mla:
        keys = ("q_lora_rank", "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
        q_rank, kv_rank, plain, rope, value = map(engine.stated, keys)
        copied = hidden * (q_rank + kv_rank + rope)
        split = heads * (kv_rank * (plain + value) + value * hidden)
        query = heads * (plain + rope)
        stated = "q_lora_rank" in shape.config
        layer = Size(
            copied + split + query * (q_rank or hidden), copied + split + query * (q_rank or hidden) * stated
        )
    elif shape.heads and shape.head_dim:
        gate = 1 if shape.config.get("attn_output_gate") else 0
        layer = Size(
            hidden * shape.head_dim * ((2 + gate) * heads + 2 * engine.kv_heads),
            hidden * shape.head_dim * (2 * heads + (2 * engine.kv_heads if shape.kv_heads else 0)),
        )
    else:
        layer = Size(3 * hidden**2 / tp, 0)
    found = attention_layers(engine)
    attending = found.full + found.windowed
    others = (shape.layers or 0) - attending if shape.hybrid else 0
    return Size(
        layer.likely * attending + others * _state_layer(engine) / tp, layer.least * attending * found.known
    )


def _state_layer(engine: Engine) -> float:
    """Exact for Qwen's gated delta layers, and about right for Mamba."""
    hidden = engine.shape.hidden or 0
    keys = engine.stated("linear_num_key_heads") * engine.stated("linear_key_head_dim")
    values = engine.stated("linear_num_value_heads") * engine.stated("linear_value_head_dim")
    return hidden * (2 * keys + 3 * values or 6 * hidden)


def _experts_held(engine: Engine) -> Size:
    """Whole experts with ep and slices without, but over the same ranks either way."""
    parallel, total = engine.parallel, engine.shape.experts.count if engine.shape.experts else 0
    ranks = parallel.tp * parallel.dp * parallel.pcp
    spare = count(section(engine.args, "eplb-config"), "num_redundant_experts")
    spare = spare or count(engine.args, "num-redundant-experts") or 0
    return Size(ceil((total + spare) / ranks) if parallel.ep else total / ranks, total / ranks)


def towers_gib(engine: Engine, *towers: Tower | None) -> float:
    if engine.args.get("language-model-only"):
        return 0
    tp, total = engine.parallel.tp, 0.0
    for tower in towers:
        if tower and tower.hidden and tower.layers:
            copied = copies_towers(engine.args) or (tower.heads or tp) % tp
            number = (
                tower.layers * tower.hidden * (4 * tower.hidden + 2.5 * (tower.width or 4 * tower.hidden))
            )
            total += number / (1 if copied else tp)
    return total * engine.element_bytes / GIB
