"""What the KV connector demands of the releases and the layouts of prefill and decode."""

from collections.abc import Iterator

from packaging.version import Version

from launcher.backends.vllm.pair import MOONCAKE, NIXL, compares_settings, pair_on
from launcher.backends.vllm.settings import uses_mla
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.releases import pip_name
from launcher.rules.base import Topic

rule = Topic(
    topic="vLLM: prefill and decode",
    kind="mirror",
    backends=("vllm",),
    whole=True,
    met_in="later",
    source="vllm distributed/kv_transfer/kv_connector/v1/nixl; vllm_ascend kv_p2p/mooncake_connector.py",
)


def _equal(axis: str, prefill: Launch, decode: Launch) -> list[Changes]:
    """The larger degree first, since the smaller may not hold the weights."""
    degrees = sorted({getattr(one.parallel, axis) for one in (prefill, decode)}, reverse=True)
    return [
        {
            f"roles.{one.role}.parallel.{axis}": n
            for one in (prefill, decode)
            if getattr(one.parallel, axis) != n
        }
        for n in degrees
    ]


def _release(role: Launch, package: str) -> Version | None:
    """In a pod, an assumed release is the tag of the default image, and so is the one that runs."""
    if role.spec.in_pod and role.image == role.backend.image(role):
        return role.versions.known.get(package)
    return role.versions.stated(package)


def _one_engine_for_both(launch: Launch, prefill: Launch, decode: Launch) -> Iterator[Changes]:
    """Where only the roles name an engine, taking both back would leave none."""
    if launch.spec.engine.python or launch.spec.engine.image:
        return
    for giver, taker in ((decode, prefill), (prefill, decode)):
        if giver.spec.engine.python or giver.spec.engine.image:
            yield {
                f"roles.{taker.role}.engine.{key}": value
                for key in ("python", "image")
                if (value := getattr(giver.spec.engine, key)) != getattr(taker.spec.engine, key)
            }


@rule("pair-release")
def pair_release(launch: Launch) -> Iterator[Report]:
    """The release must have the connector. From vLLM 0.13, NIXL refuses a peer of any other release."""
    if not (pair := pair_on(launch, NIXL, MOONCAKE)):
        return
    package, first, name = "vllm", "0.9" if launch.platform.has_devices else "0.11.1", NIXL
    if pair_on(launch, MOONCAKE):
        package, first, name = "vllm_ascend", "0.10.1rc1", MOONCAKE
    if any(one.uses(f"{package}<{first}") for one in pair):
        message = f"on {launch.platform}, {name} needs {pip_name(package)} {first} or later"
        yield error(message, "Use a later release, or serve.replicas in place of roles.")
    ours, theirs = (_release(one, package) for one in pair)
    if ours and theirs and ours != theirs:
        yield (error if any(map(compares_settings, pair)) else warning)(
            f"prefill has {pip_name(package)} {ours} and decode {theirs}, and {name} needs one release",
            "Give both the same engine.python or engine.image.",
            *_one_engine_for_both(launch, *pair),
            {
                f"roles.{one.role}.engine.{key}": None
                for one in pair
                for key in ("python", "image")
                if getattr(one.spec.engine, key) != getattr(launch.spec.engine, key)
            },
        )


@rule("pair-tp")
def pair_tp(launch: Launch) -> Iterator[Report]:
    """Each decode rank reads its heads from prefill's ranks, so one tp must be a multiple of the other.

    Mooncake needs prefill's to be the larger. NIXL allows that from vLLM 0.14, unless prefill has more ranks
    than the model has key-value heads.
    """
    if not (pair := pair_on(launch, NIXL, MOONCAKE)):
        return
    prefill, decode = pair
    ours, theirs, shape = prefill.parallel.tp, decode.parallel.tp, prefill.language
    heads = shape.kv_heads if shape and not (shape.hybrid or uses_mla(prefill)) else None
    report, reason = error, ""
    if max(ours, theirs) % min(ours, theirs):
        reason = "one must be a multiple of the other"
    elif pair_on(launch, MOONCAKE):
        reason = "Mooncake needs prefill's to be at least decode's" * (ours < theirs)
    elif ours > theirs and decode.uses("vllm<0.14"):
        reason = "before vLLM 0.14, NIXL needs decode's to be at least prefill's"
    elif ours > theirs and heads and ours + decode.uses("vllm<0.20") > heads:
        reason = f"NIXL cannot gather the copies of {heads} key-value heads into fewer ranks"
        report = warning if launch.model.guessed else error
    if reason:
        message = f"prefill has tp {ours} and decode tp {theirs}: {reason}"
        yield report(message, "Change one of them.", *_equal("tp", prefill, decode))


def _axis_faults(launch: Launch, prefill: Launch, decode: Launch) -> Iterator[tuple[Launch, str, bool]]:
    """A role, an axis that it cannot have, and whether that is certain."""
    if pair_on(launch, MOONCAKE):
        yield decode, "pp", decode.uses("vllm_ascend>=0.12.0rc1")
        yield decode, "pcp", decode.uses("vllm_ascend>=0.35.0rc1")
        if prefill.uses("vllm_ascend<0.12.0rc1") or prefill.parallel.pcp > 1:
            yield prefill, "pp", prefill.uses("vllm_ascend>=0.35.0rc1")
        return
    yield decode, "pp", True
    yield decode, "pcp", decode.uses("vllm>=0.30")
    if prefill.uses("vllm<0.32") or (prefill.language and prefill.language.hybrid):
        yield prefill, "pp", not prefill.uses("vllm>=0.24,<0.32")
    if prefill.uses("vllm<0.30"):
        yield from ((prefill, "pcp", False), (prefill, "dcp", False), (decode, "dcp", False))
    elif (layout := prefill.parallel).pcp > 1 and (layout.tp, layout.dcp) != (1, layout.pcp):
        yield prefill, "dcp", True


@rule("pair-axis")
def pair_axis(launch: Launch) -> Iterator[Report]:
    """The connectors take pp and pcp only on prefill, and older releases not even there.

    NIXL knows of dcp from vLLM 0.30, and one role's must then be a multiple of the other's. Beside pcp, it
    must equal pcp, with tp 1.
    """
    if not (pair := pair_on(launch, NIXL, MOONCAKE)):
        return
    for role, axis, certain in _axis_faults(launch, *pair):
        if (degree := getattr(role.parallel, axis)) > 1:
            off: Changes = {f"roles.{role.role}.parallel.{axis}": 1}
            wider = off | {f"roles.{role.role}.parallel.tp": role.parallel.tp * degree}
            can = "cannot" if certain else "may not"
            yield (error if certain else warning)(
                f"{role.role} has {axis} {degree}, which the connector {can} serve here",
                f"Leave {axis} out for {role.role}.",
                *[wider] * (axis != "dcp"),
                off,
            )
    ours, theirs = (one.parallel.dcp for one in pair)
    if max(ours, theirs) % min(ours, theirs):
        message = f"prefill has dcp {ours} and decode dcp {theirs}: one must be a multiple of the other"
        yield error(message, "Change one of them.", *_equal("dcp", *pair))
