"""What Slurm would turn down."""

import os
import re
import shutil
from collections.abc import Iterator

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts.mounts import mounts_of
from launcher.facts.named_paths import model_paths
from launcher.facts.slurm_runtime import (
    APPTAINER,
    FILE,
    PYXIS,
    UNMOUNTABLE,
    apptainer_program,
    has_pyxis,
    images_of,
    needed_by,
    runtime_of,
)
from launcher.rules.base import Topic

SBATCH = "https://slurm.schedmd.com/sbatch.html"
SLURM_TIME = r"(?i)(\d+-)?\d+(:\d+){0,2}|unlimited|infinite|-1"
SECONDS_IN_HOUR = 3600
IMAGE_NAME = re.compile(r"[A-Za-z0-9][^ ]{0,511}")
# The plan and the launcher depend on these, in their long and short forms.
OWN_OPTIONS = {
    "nodes N ntasks n ntasks-per-node ntasks-per-gpu": "each of platform.nodes runs one task",
    "output o error e open-mode chdir D": "the job runs in the run folder, and writes its log there",
    "array a wrap wait W test-only clusters M": "the launcher follows one job (-m makes a sweep)",
    "export export-file": "keys reach the job through its environment",
}

rule = Topic(topic="schedulers", kind="own", schedulers=("slurm",), whole=True)


@rule("slurm-absent")
def slurm_absent(launch: Launch) -> Iterator[Report]:
    """A real run with scheduler=slurm submits and follows its job with Slurm's own commands."""
    if launch.mode != "run":
        return
    if missing := [tool for tool in ("sbatch", "squeue", "scancel") if not shutil.which(tool)]:
        yield error(
            f"this machine has no {' or '.join(missing)} on its PATH",
            "Run it on a login node, or add --dry-run to see the batch script.",
        )


@rule("slurm-option", source=SBATCH)
def slurm_option(launch: Launch) -> Iterator[Report]:
    """slurm.options holds sbatch's long options, apart from those that the plan decides."""
    slurm = launch.spec.slurm
    if slurm.time is not None and not re.fullmatch(SLURM_TIME, slurm.time):
        yield error(
            f"slurm.time={slurm.time} is not a time limit",
            "Write minutes, hours:minutes:seconds or days-hours, such as 90, 1:30:00 or 2-0.",
        )
    elif slurm.time and re.fullmatch(r"\d{4,9}", slurm.time) and int(slurm.time) >= SECONDS_IN_HOUR:
        yield note(
            f"slurm.time={slurm.time} is in minutes, which is {int(slurm.time) / 60:.0f} hours",
            "YAML turns a bare 1:30:00 into 5400, so quote it in a config file.",
        )
    for key, value in slurm.options.items():
        name, without = key.lstrip("-").replace("_", "-"), {f"slurm.options.{key}": None}
        if why := next((why for names, why in OWN_OPTIONS.items() if name in names.split()), None):
            yield error(f"slurm.options.{key} cannot be set, because {why}", "Leave it out.", without)
        elif not re.fullmatch(r"[a-z][a-z0-9-]+", name) or isinstance(value, dict) or "\0" in str(value):
            yield error(
                f"slurm.options.{key} is not a long option of sbatch with a plain value",
                "Write it as in +slurm.options.qos=high or +slurm.options.exclusive=true.",
                without,
            )


@rule("slurm-restarts")
def slurm_restarts(launch: Launch) -> Iterator[Report]:
    """It is the launcher that submits a crashed server again, and with slurm.detach none stays."""
    spec = launch.spec
    if spec.serve.restarts and spec.slurm.detach and spec.workload == "serve":
        yield error(
            "serve.restarts would have no effect: with slurm.detach, no launcher stays to restart the job",
            "Use --detach in place of slurm.detach.",
            {"slurm.detach": False},
            {"serve.restarts": 0},
        )


@rule("slurm-runtime", source="https://github.com/NVIDIA/pyxis, https://apptainer.org/docs")
def slurm_runtime(launch: Launch) -> Iterator[Report]:
    """A job runs an image through Pyxis, which is a plugin of srun, or through Apptainer.

    Docker's containers would outlive the job, and see other jobs' devices. Apptainer may be installed on the
    compute nodes alone, so where it is named and this machine lacks it, the job looks for it again.
    """
    if not (images := images_of(launch).values()):
        return
    spec, runtime = launch.spec, runtime_of(launch)
    named, unnamed = spec.container.runtime, {"container.runtime": None}
    if named not in (None, PYXIS, APPTAINER):
        yield error(
            f"container.runtime={named} does not work under Slurm", "Use pyxis or apptainer.", unnamed
        )
    elif other := next((image for image in images if needed_by(image) not in (None, runtime)), None):
        yield error(f"{runtime} cannot read {other[:200]}", f"It needs {needed_by(other)}.", unnamed)
    elif launch.mode == "run" and runtime == PYXIS and has_pyxis() is False:
        yield (warning if spec.slurm.setup else error)(
            "this cluster has no Pyxis: srun --help shows no --container-image",
            "Use Apptainer, or leave engine.image out and point engine.python at the engine's interpreter.",
            *[{"container.runtime": APPTAINER}] * bool(apptainer_program()),
        )
    elif launch.mode == "run" and runtime == APPTAINER and not (apptainer_program() or spec.slurm.setup):
        fix = "If it is a module, load it in slurm.setup."
        if named or any(map(needed_by, images)):
            yield warning(
                "this machine has no apptainer on its PATH, so the job's nodes may lack it too", fix
            )
        else:
            yield error(
                "engine.image needs Pyxis or Apptainer, and this machine has neither",
                f"{fix} If only the compute nodes have Apptainer, add container.runtime=apptainer.",
            )


@rule("slurm-image")
def slurm_image(launch: Launch) -> Iterator[Report]:
    """An image is a name in a registry, which the job fetches, or a file that every node has."""
    for image in dict.fromkeys(images_of(launch).values()):
        is_file = FILE.search(image)
        if not image.isprintable() or not (is_file or IMAGE_NAME.fullmatch(image)):
            yield error(
                f"{image[:200]!r} is not the name of an image",
                "Write it as in vllm/vllm-openai:v0.30.0, or give the path of a .sqsh or .sif file.",
            )
        elif is_file and launch.mode == "run" and not os.access(image, os.F_OK):
            yield warning(f"this machine has no {image}", "Correct the path, unless the job's nodes have it.")


@rule("slurm-mount", source="pyxis args.c and pyxis_slurmstepd.c")
def slurm_mount(launch: Launch) -> Iterator[Report]:
    """Pyxis and Apptainer mount paths, and have no volumes.

    Pyxis cannot mount a path that holds a comma, a colon, a double quote, a $ or a backtick.
    """
    if not images_of(launch):
        return
    spec, mounts = launch.spec, mounts_of(launch.spec)
    for mount in (one for one in mounts if one.is_volume):
        yield error(f"the mount {mount} names a volume", f"Give a path, such as ./{mount.source}.")
    if runtime_of(launch) != PYXIS:
        return
    paths = [path for mount in mounts for path in (mount.source, mount.target)]
    for path in dict.fromkeys(path for path in (*paths, *model_paths(spec)) if path.startswith("/")):
        if odd := UNMOUNTABLE.search(path):
            fix = "Make a link to it, and name the link."
            yield error(f"Pyxis cannot mount {path}, since it holds '{odd[0]}'", fix)
    for word in spec.container.options:
        if word.partition("=")[0] in ("--container-mounts", "--container-image"):
            fix = "Use container.mounts and engine.image."
            yield error(f"{word[:200]} in container.options would replace the plan's own", fix)
