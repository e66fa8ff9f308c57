"""The KV cache of one rank."""

from typing import NamedTuple

from launcher.backends.vllm.memory.engine import Engine
from launcher.backends.vllm.memory.precision import cache_bytes
from launcher.core.platforms import NPU
from launcher.facts.fields import items, word

# One layer in this many sees the whole context, where the config class has it as a default.
GLOBAL_PERIOD = {"gemma2": 2, "gemma3_text": 6, "gemma3": 6, "cohere2": 4, "llama4_text": 4, "gpt_oss": 2}
INDEXER_BYTES = 132  # sparse MLA keeps 128 FP8 values and a scale for each token
WINDOWS_ARE_FREED = "vllm>=0.9.1"


class Layers(NamedTuple):
    """How many layers have attention of each kind. The rest keep a state of fixed size."""

    full: int
    windowed: int
    known: bool = True


class Cache(NamedTuple):
    """Bytes for each token: in layers that keep every token, and in those that keep a window."""

    full: float
    windowed: float = 0
    window: int = 0

    def plus(self, full: float) -> "Cache":
        return self._replace(full=self.full + full)

    def bytes_for(self, tokens: int) -> float:
        return self.full * tokens + self.windowed * min(tokens, self.window)

    def tokens_in(self, room: float) -> float:
        if room <= self.bytes_for(self.window):
            return max(0, room / (self.full + self.windowed or 1))
        return (room - self.windowed * self.window) / self.full if self.full else float("inf")


def attention_layers(engine: Engine) -> Layers:
    shape, config, layers = engine.shape, engine.shape.config, engine.shape.layers or 0
    if kinds := [str(kind) for kind in items(config, "layer_types", "layers_block_type")[:layers]]:
        windowed = sum("sliding" in kind or "chunked" in kind for kind in kinds)
        return Layers(
            sum("attention" in kind and "linear" not in kind for kind in kinds) - windowed, windowed
        )
    if shape.hybrid:
        if pattern := word(config, "hybrid_override_pattern"):
            return Layers(pattern[:layers].count("*"), 0)
        if marks := items(config, "attn_type_list"):
            return Layers(marks[:layers].count(1), 0)
        period = engine.stated("full_attention_interval", "attn_layer_period")
        return Layers(layers // (period or 4), 0, known=bool(period))
    period = engine.stated("sliding_window_pattern", "_sliding_window_pattern") or GLOBAL_PERIOD.get(
        engine.kind, 0
    )
    if period:
        return Layers(layers // period, layers - layers // period)
    return Layers(0, layers) if shape.sliding_window else Layers(layers, 0)


def kv_cache(engine: Engine, batch_tokens: int) -> tuple[Cache, Cache]:
    """As it likely is, and the least that it can be."""
    shape, parallel, launch = engine.shape, engine.parallel, engine.launch
    layers, element = attention_layers(engine), cache_bytes(engine)
    own = max(0, 1 - engine.stated("num_kv_shared_layers") / (shape.layers or 1))
    full, windowed = (count * own * width for count, width in zip(layers, _widths(engine), strict=False))
    window = shape.sliding_window or engine.stated("attention_chunk_size")
    fullest, average = engine.layer_share()

    split = parallel.dcp * (parallel.pcp if launch.platform is NPU else 1)
    scale = element.likely * fullest / split
    indexer = INDEXER_BYTES * layers.full * fullest / split if shape.sparse_mla else 0
    freed = launch.uses(WINDOWS_ARE_FREED) and not engine.args.get("disable-hybrid-kv-cache-manager")
    if window and (freed or not layers.full):
        likely = Cache(full * scale + indexer, windowed * scale, window + batch_tokens)
    else:
        likely = Cache((full + windowed) * scale + indexer)

    decodes = shape.config.get("is_causal") is not False and "bidirectional" not in shape.architecture.lower()
    certain = engine.familiar and layers.known and decodes and bool(shape.mla or shape.kv_heads)
    scale = element.least * average / (parallel.dcp * parallel.pcp) if certain else 0
    return likely, Cache(full * scale, windowed * scale, window)


def _widths(engine: Engine) -> tuple[float, float]:
    """Cached values for one token on one rank, in a full layer and in a windowed one."""
    shape = engine.shape
    if shape.mla:  # one latent, whole on every tp rank
        latent = engine.stated("kv_lora_rank", "head_dim") + engine.stated("qk_rope_head_dim")
        return latent, latent
    head_dim = shape.head_dim or 0
    usual = engine.kv_heads * (head_dim + (engine.stated("v_head_dim") or head_dim))
    if (wide := engine.stated("global_head_dim")) and (heads := engine.stated("num_global_key_value_heads")):
        return 2 * wide * max(1, heads / engine.parallel.tp), usual
    return usual, usual
