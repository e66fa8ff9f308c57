"""A container's mounts, as container.mounts writes them, and where a path in the container lies outside."""

import posixpath
import re
from contextlib import suppress

from msgspec import Struct

from launcher.core.spec import RunSpec

VOLUME = re.compile(r"[A-Za-z0-9][\w.-]+", re.ASCII)  # a name that the runtime keeps a folder for
IMAGE_CACHES = "/root/.cache"
MODES = frozenset({"ro", "rw", "z", "Z", "shared", "slave", "private", "rshared", "rslave", "rprivate"})


class Mount(Struct, frozen=True):
    source: str
    target: str
    modes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ":".join(filter(None, (self.source, self.target, ",".join(self.modes))))

    @property
    def read_only(self) -> bool:
        return "ro" in self.modes

    @property
    def is_volume(self) -> bool:
        return bool(VOLUME.fullmatch(self.source))

    def covers(self, path: str) -> bool:
        return is_under(path, self.target)


def is_under(path: str, folder: str) -> bool:
    """Or the folder itself."""
    return f"{posixpath.normpath(path)}/".startswith(f"{folder.rstrip('/')}/")


def parsed_mount(text: str) -> Mount:
    """Raises a ValueError that says what is wrong."""
    source, *rest = text.split(":")
    if not text.isprintable():
        raise ValueError("it holds a control character")
    if len(rest) > 2:
        raise ValueError("it has too many colons, and a path with one must be mounted through a link")
    if not source or not rest or not rest[0]:
        raise ValueError("it needs a source and a target")
    target = "/" + posixpath.normpath(rest[0]).lstrip("/")
    if not rest[0].startswith("/") or target == "/":
        raise ValueError("its target must be an absolute path below /")
    modes = tuple(rest[1].split(",")) if rest[1:] else ()
    if odd := [mode for mode in modes if mode not in MODES]:
        raise ValueError(f"'{odd[0][:40]}' is not a mode such as ro or rw")
    return Mount(source, target, modes)


def mounts_of(spec: RunSpec) -> list[Mount]:
    """The user's. A rule reports those that cannot be read."""
    mounts = []
    for text in spec.container.mounts:
        with suppress(ValueError):
            mounts.append(parsed_mount(text))
    return list(dict.fromkeys(mounts))


def mount_over(spec: RunSpec, path: str) -> Mount | None:
    """The user's mount through which the engine sees a path."""
    over = [mount for mount in mounts_of(spec) if spec.engine.image and mount.covers(path)]
    return max(over, key=lambda mount: len(mount.target), default=None)


def outside(spec: RunSpec, path: str) -> str:
    """Where a path of the engine's lies on its machine. Without a mount over it, that is the same."""
    mount = mount_over(spec, path)
    if mount is None or mount.is_volume:
        return path
    return mount.source.rstrip("/") + posixpath.normpath(path).removeprefix(mount.target) or "/"
