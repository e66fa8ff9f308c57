"""Whether a machine's Docker or Podman answers, and holds an image."""

import os
import re
import shutil
from typing import Literal

from msgspec import Struct

from launcher.core.call import cached_for_call
from launcher.core.site import Site
from launcher.core.spec import RunSpec
from launcher.facts.asking import NoReplyError, ask_shell
from launcher.facts.folders import local_path

RUNTIMES = ("docker", "podman")
ASK_SECONDS = 120
IMAGE_NAME = re.compile(r"[A-Za-z0-9\[][\w.:/@+\[\]-]{0,511}", re.ASCII)
NO_IMAGE = re.compile(
    r"no such (image|object)|image not known|(unable|failed) to find image|image.* not found|^$", re.I
)
BAD_NAME = re.compile(r"invalid reference|must be lowercase", re.I)
# Prints the variables for the hubs and caches. Then for each runtime that is installed: its name, its exit
# status, what it wrote, and the path of its init.
INSPECT = r"""
image=$1; shift
names='^(HOME=|XDG_CACHE|HF_|HUGGING|TRANSFORMERS_|MODELSCOPE_|VLLM_(CACHE|USE_MODELSCOPE)|[a-z]*_proxy)'
printf '\0%s\0' "$(PATH=$PATH:/usr/bin:/bin; env | grep -iE "$names")"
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
    lacks: Literal["host", "runtime", "daemon", "name", "image"] | None = None
    said: str = ""  # about what it lacks
    image_id: str = ""
    has_init: bool = True
    env: dict[str, str] = {}  # of its machine, as far as they bear on a container

    @property
    def home(self) -> str:
        return self.env.get("HOME", "~").rstrip("/")


def is_reached(spec: RunSpec) -> bool:
    """A host that did not answer has been waited for once, and has its own error."""
    if spec.scheduler != "ssh":
        return True
    from launcher.facts.hosts import all_reached

    return all_reached(spec)


def _variables_here() -> dict[str, str]:
    return {"HOME": str(local_path("~")), **os.environ}


def uses_containers(spec: RunSpec) -> bool:
    """Slurm and Kubernetes start an image in their own ways."""
    return spec.scheduler in ("local", "ssh") and spec.container.runtime in (None, *RUNTIMES)


def runtime_for(spec: RunSpec, host: Site, image: str, real: bool) -> Runtime:
    """Where none is named, the first that holds the image. Only when `real` is a machine asked."""
    names = (spec.container.runtime,) if spec.container.runtime else RUNTIMES
    if not uses_containers(spec):
        return Runtime(names[0], env=_variables_here())
    if not IMAGE_NAME.fullmatch(image):
        return Runtime(names[0], "name")
    if real and not is_reached(spec):
        return Runtime(names[0], "host")
    if real:
        return _inspected(Site(host.ssh), names, image)
    if host.ssh:
        return Runtime(names[0])
    return Runtime(next(filter(shutil.which, names), names[0]), env=_variables_here())


@cached_for_call
def _inspected(host: Site, names: tuple[str, ...], image: str) -> Runtime:
    try:
        reply = ask_shell(host, INSPECT, (image, *names), ASK_SECONDS)
    except NoReplyError as problem:
        return Runtime(names[0], "daemon", str(problem))
    if reply.status or b"\0" not in reply.output:
        return Runtime(names[0], "host", reply.said)
    _, variables, *fields = os.fsdecode(reply.output).split("\0")  # a login script may print first
    env = dict(line.partition("=")[::2] for line in variables.splitlines()) if host.ssh else _variables_here()
    found = [_runtime(env, *fields[at : at + 4]) for at in range(0, len(fields) - 3, 4)]
    nearest = sorted(found, key=lambda one: (None, "image", "name", "daemon").index(one.lacks))
    return nearest[0] if nearest else Runtime(names[0], "runtime")


def _runtime(env: dict[str, str], name: str, status: str, said: str, init: str) -> Runtime:
    last = said.strip().rpartition("\n")[2][:400]
    if "Emulate Docker CLI using podman" in said:  # its --gpus would be ignored
        name = "podman"
    if status == "0":
        return Runtime(name, image_id=last, has_init=bool(init), env=env)
    if BAD_NAME.search(said):
        return Runtime(name, "name", last)
    return Runtime(name, "image" if NO_IMAGE.search(said.strip()) else "daemon", last)
