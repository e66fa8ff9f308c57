"""The words that start a container, and the site where questions about an image are asked."""

import re
from collections.abc import Sequence

from launcher.core.call import cached_for_call
from launcher.core.site import NAME, Site, host_of
from launcher.core.spec import RunSpec
from launcher.facts.asking import NoReplyError, Reply, ask
from launcher.facts.containers.disk import Disk, Want, disk_of
from launcher.facts.containers.files import is_cache, user_mounts
from launcher.facts.containers.runtime import Runtime, is_reached, runtime_for, uses_containers
from launcher.facts.mounts import Mount, mounts_of

LABEL = "launch"
START_SECONDS = 600  # some storage drivers copy the whole image for each container
SAME_MATTER = {"--net": "--network", "--shm-size": "--ipc", "-u": "--user"}


def mount_word(mount: Mount) -> str:
    """--volume cannot take a colon, which the run folder may have. --mount is a line of CSV."""
    if not re.search("[:@]", mount.source + mount.target) or set(mount.modes) - {"ro"} or mount.is_volume:
        return f"--volume={mount}"
    paths = (f"source={mount.source}", f"target={mount.target}")
    fields = ('"{}"'.format(path.replace('"', '""')) for path in paths)
    return ",".join(["--mount=type=bind", *fields, *["readonly"] * mount.read_only])


def flag_of(word: str) -> str:
    flag = word.partition("=")[0]
    return SAME_MATTER.get(flag, flag)


def container_site(spec: RunSpec, host: Site, runtime: Runtime, image: str, words: Sequence[str]) -> Site:
    """The user's options come last, and take the place of a default that they name."""
    options, is_podman = spec.container.options, runtime.name == "podman"
    named = {flag_of(word) for word in (*words, *options)}
    defaults = [
        *["--init"] * (runtime.has_init and "--pid" not in named),  # it must be process 1
        "--log-driver=none",  # the output comes to us, and the runtime's own copy would grow for ever
        "--network=host",
        "--ipc=host",
        "--user=0:0",  # an image's own user could not write to the mounts
        *["--pids-limit=-1"] * is_podman,  # its 2,048 threads are too few for eight ranks
    ]
    kept = [word for word in defaults if flag_of(word) not in named]
    start = (runtime.name, "run", "-i", "--rm", f"--name={NAME}", f"--label={LABEL}", *kept)
    container = (*start, "--security-opt=label=disable", *words, *options, "--entrypoint=", image)
    # Podman would wait 10 s for a container that is forced out.
    return Site(host.ssh, container, (runtime.name, "rm", "--force", *["--time=0"] * is_podman, NAME))


def absent_sources(spec: RunSpec, host: Site, image: str, real: bool) -> list[Mount]:
    """The source of a cache is made instead."""
    runtime = runtime_for(spec, host, image, real)
    folders = [mount for mount in user_mounts(spec, runtime.home) if not mount.is_volume]
    wanted: list[tuple[Want, str]] = [("make" if is_cache(one) else "test", one.source) for one in folders]
    disk = Disk() if runtime.lacks else disk_of(host, wanted, real)
    return [mount for mount in folders if disk.lacks(mount.source) and (real or not is_cache(mount))]


def faulty_options(spec: RunSpec) -> list[str]:
    """The launcher must hold the container's input and output, and find it by its name."""
    ours = re.compile(r"-[it]*d[it]*|-i?ti?|--(detach|tty|name|restart|entrypoint|rm|interactive)(=.*)?|--")
    options = spec.container.options
    stray = [word for before, word in zip(("=", *options), options, strict=False) if _is_stray(before, word)]
    return [word for word in options if ours.fullmatch(word) or word in stray]


def _is_stray(before: str, word: str) -> bool:
    """A word that is no flag's value would be taken for the image."""
    if word.startswith("-"):
        return not word.isprintable() or " " in word.partition("=")[0]
    return not word.isprintable() or not before.startswith("-") or "=" in before or before == "--privileged"


def image_runs(spec: RunSpec, node: int = 0, image: str | None = None) -> bool:
    """Whether `asking_site` can be used, and pulls nothing. It asks the machine."""
    if not (image := image or spec.engine.image):
        return is_reached(spec)
    if not uses_containers(spec) or faulty_options(spec):
        return False
    host = host_of(spec, node)
    targets = [mount.target for mount in mounts_of(spec)]
    if len(set(targets)) < len(targets) or runtime_for(spec, host, image, real=True).lacks:
        return False
    return not absent_sources(spec, host, image, real=True)


def asking_site(spec: RunSpec, node: int = 0, words: Sequence[str] = (), image: str | None = None) -> Site:
    """Where the engine's interpreter answers a question, with no devices. Use it only if `image_runs`."""
    host = host_of(spec, node)
    if not (image := image or spec.engine.image):
        return host
    runtime = runtime_for(spec, host, image, real=True)
    mounts = [mount_word(mount) for mount in user_mounts(spec, runtime.home)]
    return container_site(spec, host, runtime, image, [*mounts, *words])


def image_lacks(spec: RunSpec, path: str, node: int = 0) -> bool:
    """Whether the engine's image, with the user's mounts, surely has no such path. It asks the machine."""
    reply = reply_to(asking_site(spec, node), "test", "-e", path) if image_runs(spec, node) else None
    return reply is not None and reply.status == 1 and not reply.errors


@cached_for_call
def reply_to(site: Site, *argv: str) -> Reply | None:
    try:
        return ask(site, argv, START_SECONDS)
    except NoReplyError:
        return None
