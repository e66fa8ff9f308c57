"""What a container shares with its machine: the user's mounts, the weights, named files and the caches.

Our own mounts keep their paths, so that the engine's command is the same inside and outside.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from launcher.core.site import Site
from launcher.core.spec import RunSpec
from launcher.facts.containers.disk import Disk, Want, disk_of
from launcher.facts.containers.runtime import Runtime
from launcher.facts.mounts import IMAGE_CACHES, Mount, is_under, mounts_of
from launcher.facts.named_paths import WRITES, model_paths, named_paths

CACHES = {"HF_HOME": "huggingface", "VLLM_CACHE_ROOT": "vllm"}
MODELSCOPE_CACHE = {"MODELSCOPE_CACHE": "modelscope/hub"}
EXPORTED_CACHES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
PASSED = re.compile(
    r"HF_(?!\w*(HOME|CACHE|PATH|TOKEN)$)\w+|HF_HUB_DISABLE_IMPLICIT_TOKEN|TRANSFORMERS_OFFLINE"
    r"|MODELSCOPE_DOMAIN|VLLM_USE_MODELSCOPE|(?i:(https?|all|no)_proxy)"
)
# Mounted from the machine, these would hide the image's own programs.
IMAGES_OWN = re.compile(r"/(etc|opt|root|home|tmp|var|run)?|/(usr|s?bin|lib\d*|proc|sys|dev(?!/shm/))(/.*)?")


class Shared(NamedTuple):
    mounts: list[Mount]
    env: dict[str, str]  # where the caches are
    passed: list[str]  # variables of the machine that the engine needs too
    owned: list[str]  # the folders that it writes to


class Need(NamedTuple):
    path: str  # as the engine names it
    source: str
    want: Want
    writes: bool


def user_mounts(spec: RunSpec, home: str) -> list[Mount]:
    """On an ssh host, a relative source starts at the home folder. Here, all are absolute by now."""
    return [
        mount
        if mount.is_volume or mount.source.startswith("/")
        else replace(mount, source=posixpath.normpath(f"{home}/{mount.source.removeprefix('~')}"))
        for mount in mounts_of(spec)
    ]


def is_cache(mount: Mount) -> bool:
    return is_under(mount.target, IMAGE_CACHES) and not mount.read_only


def shared_files(
    spec: RunSpec, host: Site, runtime: Runtime, real: bool, modelscope: bool, more: tuple[str, ...] = ()
) -> Shared:
    """`more` are paths that it also reads. A real run makes the caches, or they would be root's."""
    users = user_mounts(spec, runtime.home)
    caches = dict(_caches(spec, runtime, users, modelscope))
    needs = [
        *(Need(path, path, "make", True) for path in caches.values()),
        *(_need(name, path, users) for name, path in (*named_paths(spec), *(("", one) for one in more))),
    ]
    disk = disk_of(host, [(need.want, need.source) for need in needs], real)
    mounts = list(users)
    owned = [one.target for one in users if is_cache(one) and not one.is_volume]
    for need in sorted(needs, key=lambda need: (need.path, not need.writes)):
        if _is_shared(need, disk, spec, real):
            wanted = Mount(need.source, need.path, () if need.writes else ("ro",))
            for mount in (wanted, *_behind_links(wanted, disk)):
                mounts += [mount] * (not _is_there(mount, mounts))
                owned += [mount.target] * (need.writes and mount.target not in owned)
    passed = [name for name in runtime.env if PASSED.fullmatch(name) and name not in spec.env]
    return Shared(mounts, caches, sorted(passed), owned)


def _caches(
    spec: RunSpec, runtime: Runtime, users: list[Mount], modelscope: bool
) -> Iterator[tuple[str, str]]:
    """Those that the launch leaves open. A mount at the image's usual place settles one too."""
    usual = f"{runtime.home}/.cache"
    settled = [mount.target for mount in users if is_under(mount.target, IMAGE_CACHES)]
    for name, below in (CACHES | (MODELSCOPE_CACHE if modelscope else {})).items():
        inside = f"{IMAGE_CACHES}/{below}"
        if name in spec.env or any(is_under(inside, one) or is_under(one, inside) for one in settled):
            continue
        root = (name in CACHES and runtime.env.get("XDG_CACHE_HOME")) or usual
        for one in (name, *(EXPORTED_CACHES if name == "HF_HOME" else ())):
            path = runtime.env.get(one) or (one == name and f"{root}/{below}")
            if path and one not in spec.env:
                path = posixpath.normpath(re.sub("^~(?=/)", lambda _: runtime.home, path))
                if path.startswith(("/", "~/")) and _source(path, users) == path:
                    yield one, path


def _over(path: str, mounts: list[Mount]) -> Mount | None:
    return max((one for one in mounts if one.covers(path)), key=lambda one: len(one.target), default=None)


def _source(path: str, mounts: list[Mount]) -> str:
    over = _over(path, mounts)
    return over.source.rstrip("/") + path.removeprefix(over.target) if over else path


def _need(name: str, path: str, users: list[Mount]) -> Need:
    """A folder to write to is made, unless it is as near the root as an image's own /opt/cache."""
    source, writes = _source(path, users), bool(WRITES.search(name))
    is_ours = source == path and not IMAGES_OWN.fullmatch(path)
    return Need(path, source, "make" if writes and is_ours and path.count("/") > 2 else "links", writes)


def _is_shared(need: Need, disk: Disk, spec: RunSpec, real: bool) -> bool:
    """What the machine lacks may be in the image."""
    if disk.lacks(need.source):
        return need.want == "make" and not real
    is_file = (disk.kinds or {}).get(need.source) == "file" and not need.path.startswith("/dev/")
    return is_file or need.path in model_paths(spec) or not IMAGES_OWN.fullmatch(need.path)


def _is_there(mount: Mount, mounts: list[Mount]) -> bool:
    """The user's mount over a path stands, unless it shows that same folder and forbids a cache's writes."""
    over = _over(mount.target, mounts)
    if over is None:
        return False
    same = _source(mount.target, [over]) == mount.target
    return over.target == mount.target or mount.read_only or not (over.read_only and same)


def _behind_links(mount: Mount, disk: Disk) -> Iterator[Mount]:
    """A snapshot of the hub's cache holds only links, and a cache is often a link to a larger disk."""
    for link in disk.links:
        if is_under(link.path, mount.source):
            inside = mount.target + link.path.removeprefix(mount.source)
            target = posixpath.normpath(posixpath.join(posixpath.dirname(inside), link.text))
            (folder, name), (real_folder, real_name) = posixpath.split(target), posixpath.split(link.real)
            if folder.endswith("/blobs") and name == real_name:
                yield Mount(real_folder, folder, mount.modes)
            elif not IMAGES_OWN.fullmatch(target):
                yield Mount(link.real, target, mount.modes)
