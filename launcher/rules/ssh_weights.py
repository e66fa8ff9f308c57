"""Whether the hosts of scheduler=ssh hold the same weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.spec import Model
from launcher.facts import hub
from launcher.facts.adapters import on_hub
from launcher.facts.folders import SHARD, exists, local_path
from launcher.facts.named_paths import weight_files
from launcher.facts.weight_faults import is_replaced
from launcher.rules.base import Topic
from launcher.rules.ssh import by_value, hosts_answer
from launcher.rules.weights import PASSES_OVER_MISSING_FILES, loads_weights

if TYPE_CHECKING:
    from launcher.facts.hosts.weights import Weights

SAME_WEIGHTS = "Copy the same model to every host, at the same path."

rule = Topic(topic="ssh hosts", kind="own", schedulers=("ssh",))


@rule("ssh-paths")
def ssh_paths(launch: Launch) -> Iterator[Report]:
    """On a host the engine starts in a temporary folder, where a relative path leads nowhere."""
    spec = launch.spec
    paths = {"engine.python": spec.engine.python, "router.python": spec.router.python}
    paths["model.path"] = None if _needs_no_files(launch) else spec.model.path
    yield from _relative_weight_files(launch)
    for key, text in paths.items():
        if not text or text.startswith(("/", "~/")) or ":" in text:
            continue
        fix = "Give the path that it has on the hosts, from / or ~/."
        like_here = [{key: str(local_path(text))}] if exists(text) else []
        if key == "model.path" and hub.is_hub_id(text):
            if like_here:
                yield warning(
                    f"the hosts take {text} for a hub id, not for this machine's folder", fix, *like_here
                )
        elif "/" in text:
            yield error(f"{key}={text[:300]} is a relative path", fix, *like_here)


def _relative_weight_files(launch: Launch) -> Iterator[Report]:
    for key, text in () if _needs_no_files(launch) else weight_files(launch.spec):
        fix = "Give the path that it has on the hosts, from / or ~/."
        if on_hub(text) and exists(text):
            yield warning(f"the hosts take {text} for a hub id, not for this machine's file", fix)
        elif not (text.startswith(("/", "~/")) or on_hub(text)):
            yield error(f"{key}={text[:300]} is a relative path", fix)


def _needs_no_files(launch: Launch) -> bool:
    return launch.spec.rehearse and launch.recipe.output == "image"


@rule("ssh-weights", whole=True)
def ssh_weights(launch: Launch) -> Iterator[Report]:
    """Each node loads its own copy of the model. Ranks with unlike weights start, and then give garbage.

    The hosts' files are compared by name and size, and a hub model by the revision in each cache.
    """
    path = launch.spec.model.path or ""
    if not hosts_answer(launch) or _needs_no_files(launch):
        return
    from launcher.facts.hosts.weights import weights_on_hosts

    nodes = sorted({node for seat in launch.seats for node in seat.nodes}) if launch.roles else None
    found = [one for node, one in enumerate(weights_on_hosts(launch.spec)) if not nodes or node in nodes]
    yield from _weight_file_reports(launch)
    if path.startswith("/"):
        yield from _folder_reports(launch, path, found)
    elif (
        not hub.is_hub_id(path)
        or "download-dir" in launch.args
        or launch.backend.uses_modelscope(launch.spec)
    ):
        yield note(f"the hosts' copies of {path[:300]} were not checked")
    else:
        yield from _cache_reports(launch, path, found)


def _weight_file_reports(launch: Launch) -> Iterator[Report]:
    from launcher.facts.hosts.weights import weights_on_hosts

    for path in (text for _, text in weight_files(launch.spec) if text.startswith("/")):
        found = weights_on_hosts(replace(launch.spec, model=Model(path=path)))
        if absent := [one.host for one in found if one.exists is False]:
            if len(absent) < len(found) or not launch.spec.engine.image or _image_lacks(launch, path):
                yield error(f"{path} does not exist on {', '.join(absent[:8])}", SAME_WEIGHTS)
        else:
            yield from _differences(path, [one for one in found if one.files is not None])


def _cache_reports(launch: Launch, path: str, found: Sequence[Weights]) -> Iterator[Report]:
    commits = {one.host: one.commit[:12] for one in found if one.exists}
    if len(set(commits.values())) > 1:
        stays = all(one.offline for one in found) and not launch.spec.engine.image
        yield (error if stays else warning)(
            f"the hosts' caches hold different revisions of {path}: {by_value(commits)}",
            "Download it again on each host, or name one commit with +engine.args.revision.",
        )
    for one in found:
        if one.exists is False and one.offline:  # an image or a script may give the engine another cache
            message = f"{path} is not in the cache of {one.host}, and the hub is switched off there"
            yield warning(message, "Download it there, or go online.")
    if cold := [one.host for one in found if not one.offline and not one.loaded and loads_weights(launch)]:
        yield note(f"{path} is not in the cache of {', '.join(cold[:8])}, so the engine will download it")


def _folder_reports(launch: Launch, path: str, found: Sequence[Weights]) -> Iterator[Report]:
    present = [one for one in found if one.exists]
    absent = [one.host for one in found if one.exists is False]
    if absent and (present or not launch.spec.engine.image or _image_lacks(launch, path)):
        yield error(f"{path} does not exist on {', '.join(absent[:8])}", SAME_WEIGHTS)
    if unread := [one.host for one in found if one.exists is not False and one.files is None]:
        yield note(f"the files in {path} were not checked on {', '.join(unread[:8])}")
    listed = [one for one in present if one.files is not None]
    if loads_weights(launch):
        lacks = [report for one in listed if (report := _lack(launch, path, one, listed))]
        yield from lacks or _differences(path, listed)
    for name in ("config.json", "transformer/config.json"):
        if unlike := [one.host for one in listed if one.configs.get(name) != listed[0].configs.get(name)]:
            yield warning(f"{path}/{name} on {unlike[0]} differs from that on {listed[0].host}", SAME_WEIGHTS)


def _image_lacks(launch: Launch, path: str) -> bool:
    from launcher.facts.containers.sites import image_lacks

    return image_lacks(launch.spec, path)


def _lack(launch: Launch, path: str, weights: Weights, everywhere: Sequence[Weights]) -> Report | None:
    loaded, elsewhere = weights.loaded, {name for one in everywhere for name in one.loaded}
    elsewhere -= {name for name in elsewhere if is_replaced(name.partition("/")[0], launch.spec.model)}
    if not loaded:
        # Some models' classes pick other files, or look in folders below.
        sure = elsewhere or not any("/" in name for name in weights.files or ())
        return (error if sure else warning)(f"{path} on {weights.host} holds no weight files", SAME_WEIGHTS)
    sets = {SHARD.sub(r"\1\3\4", name) for name in loaded}
    folders = {name.rpartition("/")[0] for name in loaded}
    needed = {
        name
        for name in elsewhere
        if SHARD.sub(r"\1\3\4", name) in sets or name.rpartition("/")[0] not in folders
    }
    needed |= set(weights.indexed) if loaded.keys() & weights.indexed else set()
    if not (missing := sorted(needed - loaded.keys())):
        return None
    may_go_unused = launch.uses(PASSES_OVER_MISSING_FILES) and (
        launch.parallel.pp > 1 or elsewhere.isdisjoint(missing)
    )
    message = f"{path} on {weights.host} lacks {len(missing)} of its weight files, such as {missing[0][:200]}"
    return (warning if may_go_unused else error)(message, "Finish the copy or the download.")


def _differences(path: str, found: Sequence[Weights]) -> Iterator[Report]:
    for other in found[1:]:
        ours, theirs = found[0].loaded, other.loaded
        if name := next((name for name in sorted(ours) if theirs.get(name, ours[name]) != ours[name]), None):
            sizes = {one.host: f"{one.loaded[name]:,} bytes" for one in (found[0], other)}
            yield error(f"the hosts' weights differ: {path}/{name} has {by_value(sizes)}", SAME_WEIGHTS)
        elif "" in ours and ours != theirs:
            yield error(f"the hosts' weights differ: {path} has another size on {other.host}", SAME_WEIGHTS)
        elif ours.keys() != theirs.keys():
            message = f"{path} holds other weight files on {other.host} than on {found[0].host}"
            yield warning(message, SAME_WEIGHTS)
