"""Whether a machine's Docker or Podman can run an image, and the site where questions about it are asked."""

import re
import shutil
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.call import cached_for_call
from launcher.core.site import NAME, Site, host_of
from launcher.core.spec import RunSpec
from launcher.facts.mounts import Mount, mounts_of

RUNTIMES = ("docker", "podman")
LABEL = "launch"
ASK_SECONDS = 120
IMAGE_NAME = re.compile(r"[A-Za-z0-9\[][\w.:/@+\[\]-]{0,511}", re.ASCII)
NO_IMAGE = re.compile(r"no such (image|object)|image not known|(unable|failed) to find image|^$", re.I)
# For each runtime that is installed: its name, the exit status, the last line that it wrote, and its init.
INSPECT = r"""
image=$1; shift
printf '\0%s\0' "$HOME"
for runtime; do
  command -v "$runtime" >/dev/null || continue
  said=$("$runtime" image inspect --format '{{.Id}}' "$image" 2>&1); status=$?
  [ "$runtime" = docker ] && init=docker-init || init=catatonit
  printf '%s\0' "$runtime" "$status" "$said" "$(PATH=$PATH:/usr/libexec/$runtime; command -v $init)"
  [ "$status" = 0 ] && break
done
exit 0
"""


class Runtime(Struct, frozen=True):
    name: str
    lacks: Literal["host", "runtime", "daemon", "image"] | None = None
    said: str = ""  # about what it lacks
    image_id: str = ""
    has_init: bool = True
    home: str = "~"  # the user's, on that machine


def uses_containers(spec: RunSpec) -> bool:
    """Slurm and Kubernetes start an image in their own ways."""
    return spec.scheduler in ("local", "ssh") and spec.container.runtime in (None, *RUNTIMES)


def runtime_for(spec: RunSpec, host: Site, image: str, real: bool) -> Runtime:
    """Where none is named, the first that holds the image. Only when `real` is a machine asked."""
    names = (spec.container.runtime,) if spec.container.runtime else RUNTIMES
    if real and IMAGE_NAME.fullmatch(image):
        return _inspected(Site(host.ssh), names, image)
    return Runtime(next((name for name in names if not host.ssh and shutil.which(name)), names[0]))


@cached_for_call
def _inspected(host: Site, names: tuple[str, ...], image: str) -> Runtime:
    from launcher.facts.asking import NoReplyError, ask

    try:
        reply = ask(host, ("sh", "-c", INSPECT, "sh", image, *names), ASK_SECONDS)
    except NoReplyError as problem:
        return Runtime(names[0], "daemon", str(problem))
    if reply.status or b"\0" not in reply.output:
        return Runtime(names[0], "host", reply.said)
    _, home, *fields = reply.output.decode(errors="replace").split("\0")  # a login script may print first
    found = [_runtime(home, *fields[at : at + 4]) for at in range(0, len(fields) - 3, 4)]
    best = sorted(found, key=lambda one: (None, "image", "daemon").index(one.lacks))
    return best[0] if best else Runtime(names[0], "runtime", home=home)


def _runtime(home: str, name: str, status: str, said: str, init: str) -> Runtime:
    last = said.strip().rpartition("\n")[2][:400]
    if status == "0":
        return Runtime(name, image_id=last, has_init=bool(init), home=home)
    return Runtime(name, "image" if NO_IMAGE.search(said.strip()) else "daemon", last, home=home)


def user_mounts(spec: RunSpec, home: str) -> list[Mount]:
    """On an ssh host, a relative source starts at the home folder. Here, all are absolute by now."""
    return [
        mount
        if mount.is_volume or mount.source.startswith("/")
        else replace(mount, source=f"{home}/{re.sub(r'^[~.](/|$)', '', mount.source)}")
        for mount in mounts_of(spec)
    ]


def mount_word(mount: Mount) -> str:
    """--volume cannot take a colon. --mount is a line of CSV, and so takes anything."""
    if not re.search("[:@]", mount.source + mount.target) or set(mount.modes) - {"ro"}:
        return f"--volume={mount}"
    paths = (f"source={mount.source}", f"target={mount.target}")
    fields = ('"{}"'.format(path.replace('"', '""')) for path in paths)
    return ",".join(["--mount=type=bind", *fields, *["readonly"] * mount.read_only])


def flag_of(word: str) -> str:
    flag = word.partition("=")[0].split(" ")[0]
    return {"--net": "--network", "--shm-size": "--ipc", "-u": "--user"}.get(flag, flag)


def container_site(spec: RunSpec, host: Site, runtime: Runtime, image: str, words: list[str]) -> Site:
    """The user's options come last, and take the place of a default that they name."""
    defaults = [
        "--log-driver=none",  # the output comes to us, and the runtime's own copy would grow for ever
        "--network=host",
        "--ipc=host",
        "--user=0:0",  # an image's own user could not write to the mounts
        *["--pids-limit=-1"] * (runtime.name == "podman"),  # its 2,048 threads are too few for 8 ranks
    ]
    options = spec.container.options
    named = {flag_of(word) for word in options}
    # An init must be the first process of its own namespace.
    init = runtime.has_init and not named & {"--pid", "--init"} and "--pid=host" not in words
    start = (runtime.name, "run", "-i", "--rm", *["--init"] * init, f"--name={NAME}", f"--label={LABEL}")
    kept = [word for word in defaults if flag_of(word) not in named]
    container = (*start, *kept, "--security-opt=label=disable", *words, *options, "--entrypoint=", image)
    at_once = ["--time=0"] * (runtime.name == "podman")
    return Site(host.ssh, container, (runtime.name, "rm", "--force", *at_once, NAME))


def asking_site(spec: RunSpec, node: int = 0, words: tuple[str, ...] = ()) -> Site:
    """Where the engine's interpreter answers a question, with no devices. Run it with `asking.ask`."""
    host, image = host_of(spec, node), spec.engine.image
    if not image:
        return host
    runtime = runtime_for(spec, host, image, real=True)
    mounts = [mount_word(mount) for mount in user_mounts(spec, runtime.home)]
    return container_site(spec, host, runtime, image, [*mounts, *words])
