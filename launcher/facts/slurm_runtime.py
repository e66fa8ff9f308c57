"""Whether Pyxis or Apptainer runs a Slurm job's images, and how each spells an image."""

import re
import shutil

from launcher.core.call import cached_for_call
from launcher.core.launch import Launch
from launcher.core.plan import ROUTER
from launcher.facts.images import image_of

PYXIS, APPTAINER = "pyxis", "apptainer"
APPTAINER_PROGRAMS = (APPTAINER, "singularity")
ONLY_FOR = {
    APPTAINER: re.compile(r"\.(sif|simg)$|^(oras|library|shub|docker-daemon|(docker|oci)-archive|oci):"),
    PYXIS: re.compile(r"^dockerd://"),
}
FILE = re.compile(r"^[/.]|^[^:]*\.(sif|simg|sqsh|sqfs|squashfs)$")
USUAL_FOR_PYXIS = re.compile(r"#|\.(sqsh|sqfs|squashfs)$")
# Pyxis splits its mounts at the first two, and writes them into a shell script between double quotes.
UNMOUNTABLE = re.compile(r'[,:"$`]')
HELP_SECONDS = 30


def images_of(launch: Launch) -> dict[str, str]:
    """By role, or under "" for one engine. Only those that run in one."""
    names = [*launch.roles, ROUTER] if launch.roles else [""]
    return {name: image for name in names if (image := image_of(launch, name))}


def needed_by(image: str) -> str | None:
    """The runtime, where only one can read the image."""
    return next((name for name, form in ONLY_FOR.items() if form.search(image)), None)


def runtime_of(launch: Launch) -> str:
    """Where none is named: what the images need, else what the cluster has. A dry run does not ask srun."""
    images = images_of(launch).values()
    named = [launch.spec.container.runtime, *map(needed_by, images)]
    if settled := next((name for name in named if name in (PYXIS, APPTAINER)), None):
        return settled
    if launch.mode == "run" and (found := has_pyxis()) is not None:
        return PYXIS if found else APPTAINER
    looks_like_pyxis = shutil.which("enroot") or any(map(USUAL_FOR_PYXIS.search, images))
    return APPTAINER if apptainer_program() and not looks_like_pyxis else PYXIS


def apptainer_program() -> str | None:
    return next(filter(None, map(shutil.which, APPTAINER_PROGRAMS)), None)


@cached_for_call
def has_pyxis() -> bool | None:
    """It is a plugin, which adds its options to srun's. None if srun does not answer."""
    import subprocess

    try:
        done = subprocess.run(
            ["srun", "--help"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=HELP_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return b"--container-image" in done.stdout


def spelt_for(runtime: str, image: str) -> str:
    """Docker's spelling serves for both. Enroot before 4.0 needs a # after the registry."""
    if FILE.search(image):
        return image if image.startswith(("/", ".")) else f"./{image}"
    if needed_by(image):
        return image
    name = image.removeprefix("docker://")
    if runtime == APPTAINER:
        return f"docker://{name.replace('#', '/')}"
    name = name.removeprefix("docker.io/")
    return name if "#" in name else re.sub(r"^([^/]*[.:][^/]*|localhost)/", r"\1#", name)
