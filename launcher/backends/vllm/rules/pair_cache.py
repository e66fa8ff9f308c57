"""What the KV connector demands of the caches of prefill and decode."""

from collections.abc import Iterator

from launcher.backends.vllm.pair import FLAG, MOONCAKE, NIXL, compares_settings, pair_on
from launcher.backends.vllm.rules.pair_layout import rule
from launcher.backends.vllm.settings import (
    attention_backend,
    capability,
    chosen_dtype,
    kv_cache_dtype,
    number,
    section,
    speculation,
)
from launcher.config.edit import value_at
from launcher.config.schema import to_config
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch

Pair = tuple[Launch, Launch]
# These draft from the model's hidden states, and their layers' cache is handed over too.
CACHED_DRAFTS = ("mtp", "eagle", "eagle3", "dflash", "dspark")


def _shared(pair: Pair, key: str) -> list[Changes]:
    """Ways to give both roles one value: the one that a role sets, or else none."""
    values = [value_at(to_config(one.spec), key) for one in pair]
    copied = [
        {f"roles.{other.role}.{key}": value}
        for value, other in zip(values, reversed(pair), strict=True)
        if value is not None
    ]
    return [*copied, {f"roles.{one.role}.{key}": None for one in pair}]


def _unequal(pair: Pair, what: str, values: list[object], key: str, certain: bool) -> Report:
    return (error if certain else warning)(
        f"prefill has {what} {values[0]} and decode {values[1]}, "
        f"so decode {'cannot' if certain else 'may be unable to'} take over the cache",
        "Give both the same.",
        *_shared(pair, key),
    )


def _dtype(launch: Launch) -> str | None:
    """vLLM lowers a float32 checkpoint to a type that depends on the device."""
    own = launch.language.dtype if launch.language and not launch.model.guessed else None
    return chosen_dtype(launch) or (own if own in ("float16", "bfloat16") else None)


@rule("pair-cache-type")
def pair_cache_type(launch: Launch) -> Iterator[Report]:
    """The cache is copied byte for byte, so both roles need one dtype and one --kv-cache-dtype.

    From vLLM 0.13, NIXL compares the very words: fp8 does not match fp8_e4m3.
    """
    if not (pair := pair_on(launch, NIXL, MOONCAKE)):
        return
    dtypes = [_dtype(one) for one in pair]
    if dtypes[0] != dtypes[1]:
        yield _unequal(pair, "dtype", [one or "auto" for one in dtypes], "engine.dtype", all(dtypes))
    named = [kv_cache_dtype(one) for one in pair]
    meant = [
        {"auto": _dtype(one), "fp8": "fp8_e4m3"}.get(kv_cache_dtype(one), kv_cache_dtype(one)) for one in pair
    ]
    if named[0] != named[1] and (meant[0] != meant[1] or compares_settings(pair[1])):
        shape = launch.language
        # With auto, the checkpoint may name the type.
        unknown = (
            not shape
            or launch.model.guessed
            or (shape.quantization and "kv_cache" in str(shape.quantization.config))
        )
        key = "engine.args.kv-cache-dtype"
        yield _unequal(pair, "the KV cache type", [*named], key, not (unknown and "auto" in named))


def _block_size(launch: Launch) -> int | None:
    """None where the attention backend chooses."""
    shape, given = launch.language, number(launch, "block-size")
    if given or not shape or shape.mla or shape.hybrid or launch.model.guessed:
        return given
    if not launch.platform.has_devices:
        return 128
    return 16 if 8 <= (capability(launch) or 0) < 10 and not attention_backend(launch) else None


@rule("pair-block-size")
def pair_block_size(launch: Launch) -> Iterator[Report]:
    """Under NIXL, decode's block size must be a multiple of prefill's.

    They must be equal before vLLM 0.11.1, with dcp, and with a buffer on the host. On the CPU, vLLM 0.32
    takes unequal ones and answers with gibberish. vllm-ascend and hybrid models may change the size that
    was given, so those get a warning.
    """
    if not (pair := pair_on(launch, NIXL, MOONCAKE)) or len({number(one, "block-size") for one in pair}) == 1:
        return
    (ours, theirs), decode = map(_block_size, pair), pair[1]
    on_host = not launch.platform.has_devices or section(decode, FLAG).get("kv_buffer_device") == "cpu"
    with_dcp = any(one.parallel.dcp > 1 for one in pair)
    nixl = bool(pair_on(launch, NIXL))
    equal = not nixl or decode.uses("vllm<0.11.1") or with_dcp or on_host
    if ours and theirs and (ours == theirs or not (equal or theirs % ours)):
        return
    certain = nixl and ours and theirs and not (launch.language and launch.language.hybrid)
    sizes: list[object] = [size or "auto" for size in (ours, theirs)]
    yield _unequal(pair, "the block size", sizes, "engine.args.block-size", bool(certain))


def _draft(launch: Launch) -> str:
    config = speculation(launch)
    method = str(config.get("method") or "")
    method = "mtp" if method.endswith("mtp") else method
    model = config.get("model") if config.get("model") != launch.spec.model.path else None
    return f"{method} {model or ''}".strip() if method in CACHED_DRAFTS else "none"


@rule("pair-settings")
def pair_settings(launch: Launch) -> Iterator[Report]:
    """NIXL refuses a peer with another attention backend (from vLLM 0.13), hybrid cache manager (from 0.19),
    or EAGLE or MTP draft (from 0.30). The number of drafted tokens may differ.
    """
    if not (pair := pair_on(launch, NIXL, MOONCAKE)):
        return
    decode, compared = pair[1], compares_settings(pair[1])
    backends = [attention_backend(one) for one in pair]
    if backends[0] != backends[1] and compared:
        named: list[object] = [name or "auto" for name in backends]
        yield _unequal(pair, "the attention backend", named, "engine.args.attention-backend", all(backends))
    flag = "disable-hybrid-kv-cache-manager"
    switches = [one.args.get(flag) for one in pair]
    if switches[0] != switches[1] and compared and decode.uses("vllm>=0.19"):
        shown: list[object] = [
            {True: "on", False: "off"}.get(one is True, "") if one is not None else "auto" for one in switches
        ]
        yield _unequal(pair, f"--{flag}", shown, f"engine.args.{flag}", None not in switches)
    drafts = [_draft(one) for one in pair]
    if drafts[0] != drafts[1]:
        stated = all("method" in speculation(one) for one in pair if speculation(one))
        certain = compared and stated and decode.uses("vllm>=0.30")
        yield _unequal(pair, "the draft", [*drafts], "engine.args.speculative-config", certain)
