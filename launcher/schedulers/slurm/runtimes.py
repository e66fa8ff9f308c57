"""How Pyxis and Apptainer take mounts, and the parts of their words that only a node can settle."""

import csv
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from launcher.core.errors import RunError
from launcher.core.plan import Process
from launcher.core.site import FOLDER, Site
from launcher.facts.mounts import Mount
from launcher.facts.slurm_runtime import APPTAINER, UNMOUNTABLE, apptainer_program
from launcher.schedulers import SWEEP_RECORD
from launcher.schedulers.slurm.nodes import Nodes

# A step within the job, beside the task that starts it. No memory of its own means all of the job's.
STEP = ("srun", "--overlap", "--nodes=1", "--ntasks=1", "--mem=0", "--cpu-bind=none", "--mpi=none")
PYXIS_IMAGE = "--container-image="
OWN_NODE = "--nodelist=@NODE_NAME@"
PYXIS_MOUNTS, APPTAINER_MOUNT = "--container-mounts=", "--mount=type=bind,"


def pyxis_mounts(mounts: Iterable[Mount]) -> list[str]:
    """In one word, since Slurm passes on only the last value of a plugin's option."""
    return [PYXIS_MOUNTS + ",".join(f"{one.source}:{one.target}{':ro' * one.read_only}" for one in mounts)]


def apptainer_mounts(mounts: Iterable[Mount]) -> list[str]:
    """Each is a line of CSV, which can hold any path."""

    def field(text: str) -> str:
        return '"{}"'.format(text.replace('"', '""')) if set(text) & set(',"\n\r') else text

    return [
        f"{APPTAINER_MOUNT}{field(f'src={one.source}')},{field(f'dst={one.target}')}{',ro' * one.read_only}"
        for one in mounts
    ]


def _with_mounts(word: str, change: Callable[[list[Mount]], list[Mount]]) -> list[str]:
    if word.startswith(PYXIS_MOUNTS):
        entries = (entry.split(":") for entry in word.removeprefix(PYXIS_MOUNTS).split(","))
        return pyxis_mounts(change([Mount(source, target, (*modes,)) for source, target, *modes in entries]))
    if word.startswith(APPTAINER_MOUNT):
        ((_, source, target, *modes),) = csv.reader([word])
        return apptainer_mounts(change([Mount(source[4:], target[4:], (*modes,))]))
    return [word]


def mounted_folder(folder: Path) -> str:
    """A sweep's points may share an engine, which then writes into the others' folders."""
    return str(folder.parent if (folder.parent / SWEEP_RECORD).is_file() else folder)


def require_mountable(processes: Iterable[Process], folder: Path) -> None:
    words = (word for process in processes for word in process.site.container)
    odd = UNMOUNTABLE.search(mounted_folder(folder.resolve()))
    if odd and any(word.startswith(PYXIS_MOUNTS) for word in words):
        raise RunError(
            f"Pyxis cannot mount {folder}, since its path holds '{odd[0]}'. Choose another --output."
        )


def on_this_node(site: Site, nodes: Nodes, folder: Path) -> Site:
    """What the node lacks of our own mounts is left out: the image may hold it, or the driver not need it."""
    if not site.container:
        return site
    name = os.environ.get("SLURMD_NODENAME", "this node")

    def present(mounts: list[Mount]) -> list[Mount]:
        absent = {one.source for one in mounts if not os.access(one.source, os.F_OK)} - {FOLDER}
        if lacking := sorted(absent.intersection(nodes.mounted)):
            raise RunError(f"{name} has no {lacking[0]}, which container.mounts names")
        run = Mount(mounted_folder(folder), mounted_folder(folder))
        return [run if one.source == FOLDER else one for one in mounts if one.source not in absent]

    first, *rest = site.container
    for image in (one for one in nodes.images if one.startswith("/")):
        if {image, PYXIS_IMAGE + image} & {*rest} and not os.access(image, os.F_OK):
            raise RunError(f"{name} has no image {image}")
    program = apptainer_program() if first == APPTAINER else first
    if not program:
        raise RunError(f"{name} has no apptainer or singularity on its PATH. Load it in slurm.setup.")
    words = (f"--nodelist={name}" if word == OWN_NODE else word for word in rest)
    return Site(container=(program, *(one for word in words for one in _with_mounts(word, present))))


def fetch(image: str, process: Process, nodes: Nodes, folder: Path) -> None:
    """Apptainer converts an image into its cache. Doing it once spares every process from doing it."""
    words = on_this_node(process.site, nodes, folder).container
    if status := subprocess.call([*words, process.argv[0], "-c", ""], stdin=subprocess.DEVNULL):
        raise RunError(f"Apptainer could not run {process.argv[0]} in {image} (exit status {status})")


def to_fetch(nodes: Nodes) -> dict[str, Process]:
    """A process for each of Apptainer's images that is not a file."""
    contained = [one for one in nodes.processes if one.site.container[:1] == (APPTAINER,)]
    named = (image for image in nodes.images if not image.startswith("/"))
    return {image: one for image in named for one in contained if image in one.site.container}


def from_outside(container: tuple[str, ...], job: str) -> Site:
    """Node 0's container, as one more step of the job, for a command on a login node."""
    if "srun" not in container:
        return Site(container=(*STEP, f"--jobid={job}", *container))
    return Site(container=tuple(f"--jobid={job}" if w.startswith("--nodelist=") else w for w in container))
