"""What the engine's interpreter holds, beside the engine itself."""

import shlex
from collections.abc import Iterator

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.core.releases import pip_name, within
from launcher.facts.images import engine_image
from launcher.rules.base import Topic

rule = Topic(topic="packages", kind="own")


def _may_find_more(launch: Launch) -> bool:
    """Whether the engine may see packages that its interpreter did not show here."""
    return bool(launch.pasted or launch.spec.slurm.setup or "PYTHONPATH" in launch.spec.env)


def _install(launch: Launch, *words: str) -> str:
    command = shlex.join(["uv", "pip", "install", "--python", launch.python, *words])
    return f"{command}, in an image built on {image}" if (image := launch.spec.engine.image) else command


@rule("optional-package", source="vLLM's imports and package metadata")
def optional_package(launch: Launch) -> Iterator[Report]:
    """Some settings need a package that does not come with the engine, such as modelscope or ray."""
    installed = launch.versions.installed
    for package, setting in launch.backend.optional_packages(launch):
        name = pip_name(package)
        if installed and package not in installed.packages and package not in installed.modules:
            yield (warning if _may_find_more(launch) else error)(
                f"{setting} needs {name}, which {launch.python} lacks",
                f"Install it there: {_install(launch, name)}",
            )
        elif not installed and not launch.pasted:
            yield note(f"{setting} needs {name} beside the engine, which was not checked")


@rule("torch-npu-beside-cuda", source="torch_npu/__init__.py, from 2.5.1")
def torch_npu_beside_cuda(launch: Launch) -> Iterator[Report]:
    """torch_npu loads only beside a CPU build of torch: "Two accelerators cannot be used at the same time".

    On x86, pip's plain torch is a CUDA build. torch imports torch_npu by itself, so CUDA launches fail too.
    """
    versions, build = launch.versions, launch.versions.gpu_torch
    release = versions.known.get("torch") or versions.known.get("torch_npu")
    if not build or (release and within("torch<2.5", release)):
        return
    if launch.platform is NPU:
        wanted = versions.known.get("torch_npu") or release
        torch = f"torch=={wanted.base_version}+cpu" if wanted else "torch"
        yield error(
            f"torch {build} is a build for GPUs, and torch_npu cannot load beside it",
            f"Install the CPU build: {_install(launch, '--torch-backend', 'cpu', torch)}",
        )
    elif (
        versions.installed
        and "torch_npu" in versions.installed.packages
        and launch.variable("TORCH_DEVICE_BACKEND_AUTOLOAD") in (None, "", "1")
    ):
        yield (warning if _may_find_more(launch) else error)(
            f"{launch.python} holds torch_npu, which makes its torch {build} fail on import",
            "Uninstall torch-npu there, or keep torch from loading it.",
            {"env.TORCH_DEVICE_BACKEND_AUTOLOAD": "0"},
        )


@rule("version-contradicted", source="launcher/facts/versions.py")
def version_contradicted(launch: Launch) -> Iterator[Report]:
    """A launch is judged by the release that will run: the image's, or on a real run the installed one.

    versions.* stands where neither tells a release, as with a dev build or the tag latest.
    """
    image = engine_image(launch.spec)
    for name, stated in launch.versions.contradicted.items():
        yield (error if image and launch.spec.in_pod else warning)(
            f"versions.{name} is {stated}, but {image or launch.python} holds "
            f"{pip_name(name)} {launch.versions.known[name]}, so the launch is judged as that",
            f"Leave versions.{name} out, or {'name the image of' if image else 'install'} that release.",
            {f"versions.{name}": None},
        )


@rule("slurm-interpreter", source="launcher/facts/installed.py")
def slurm_interpreter(launch: Launch) -> Iterator[Report]:
    """A job runs engine.python from the same path, so it is looked at before the job waits in the queue.

    It only warns, since the nodes or slurm.setup may provide more than the login node has.
    """
    if doubt := launch.versions.doubt:
        yield warning(
            f"seen from this machine, {doubt}",
            "Point engine.python at the engine's interpreter, on a path that every node sees.",
        )
