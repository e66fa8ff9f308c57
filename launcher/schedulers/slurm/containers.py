"""A job's processes, each in a container of Pyxis or Apptainer.

Both share the node's network, /dev and /dev/shm, keep to the devices that Slurm gave the job, and write
files as the user. Neither has a daemon, so Slurm ends a container with its job.
"""

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import ROUTER, Plan, Process, Role
from launcher.core.platforms import CUDA, NPU
from launcher.core.site import FOLDER, Site
from launcher.core.tables import WORKERS
from launcher.facts.containers.devices import ASCEND_FILES, ASCEND_NETWORK, ASCEND_RARER, LOAD_CANN
from launcher.facts.containers.files import CACHES, MODELSCOPE_CACHE, shared_files
from launcher.facts.containers.runtime import runtime_for
from launcher.facts.mounts import IMAGE_CACHES, Mount, mount_over, mounts_of
from launcher.facts.named_paths import model_paths
from launcher.facts.slurm_runtime import APPTAINER, PYXIS, UNMOUNTABLE, images_of, runtime_of, spelt_for
from launcher.schedulers.slurm.runtimes import OWN_NODE, PYXIS_IMAGE, STEP, apptainer_mounts, pyxis_mounts

# What Enroot needs to find its folders and reach a registry. The rest would leak into the image.
FOR_ENROOT = (
    "HOME,USER,XDG_RUNTIME_DIR,XDG_CONFIG_HOME,XDG_CACHE_HOME,XDG_DATA_HOME,ENROOT_CONFIG_PATH,"
    "http_proxy,https_proxy,no_proxy,NVIDIA_VISIBLE_DEVICES,NVIDIA_DRIVER_CAPABILITIES"
)


def in_containers(launch: Launch, plan: Plan) -> Plan:
    images, runtime = images_of(launch), runtime_of(launch)

    def contained(role: Role) -> Role:
        if not (image := images.get(role.name if launch.roles else "")):
            return role
        engine = None if role.name == ROUTER else launch.roles.get(role.name, launch)
        mounts, env = _shared(engine, image) if engine else (mounts_of(launch.spec), {})
        words = (_pyxis if runtime == PYXIS else _apptainer)(
            spelt_for(runtime, image),
            [*mounts, Mount(FOLDER, FOLDER)],
            bool(engine) and launch.platform is CUDA,
            launch.spec.container.options,
        )
        loader = ("bash", "-c", LOAD_CANN, "bash") if engine and launch.platform is NPU else ()
        # Apptainer mounts the home folder, whose ~/.local would hide the image's packages.
        env |= {"PYTHONNOUSERSITE": "1"} if runtime == APPTAINER else {}
        site = Site(container=(*words, *loader))
        return replace(
            role, processes=tuple(Process(p.node, p.argv, env | p.env, site) for p in role.processes)
        )

    return replace(plan, roles=tuple(map(contained, plan.roles)))


def _shared(engine: Launch, image: str) -> tuple[list[Mount], dict[str, str]]:
    """With what only a compute node may have. Each node leaves out what it lacks."""
    spec, real = engine.spec, engine.mode == "run"
    machine, modelscope = runtime_for(spec, Site(), image, real), engine.backend.uses_modelscope(spec)
    shared = shared_files(spec, Site(), machine, real, modelscope, (str(WORKERS),))
    driver = (*ASCEND_FILES, ASCEND_NETWORK, *ASCEND_RARER) if engine.platform is NPU else ()
    paths = [path for path in (*model_paths(spec), *driver) if path.startswith("/")]
    more = [
        Mount(path, path, ("ro",)) for path in paths if not any(one.covers(path) for one in shared.mounts)
    ]
    # A mount that was written for Docker's root user is not under this user's home.
    roots = {name: f"{IMAGE_CACHES}/{below}" for name, below in (CACHES | MODELSCOPE_CACHE).items()}
    env = {name: path for name, path in roots.items() if mount_over(spec, path)}
    return [*shared.mounts, *more], env | shared.env


def _pyxis(image: str, mounts: list[Mount], gpus: bool, options: tuple[str, ...]) -> tuple[str, ...]:
    """Enroot's hook adds NVIDIA's driver by these variables, and fails on a node that has none."""
    driver = ("NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=compute,utility")
    return (
        "env",
        "--unset=SLURM_GPUS",  # the whole job's count, which one node cannot give
        *(driver if gpus else ("NVIDIA_VISIBLE_DEVICES=void",)),
        *STEP,
        OWN_NODE,
        f"--export={FOR_ENROOT}",
        PYXIS_IMAGE + image,
        *pyxis_mounts(one for one in mounts if not UNMOUNTABLE.search(one.source + one.target)),
        "--container-writable",  # engines compile kernels into their home folder
        "--no-container-mount-home",
        "--no-container-entrypoint",
        *options,
    )


def _apptainer(image: str, mounts: list[Mount], gpus: bool, options: tuple[str, ...]) -> tuple[str, ...]:
    return (APPTAINER, "exec", "--cleanenv", *["--nv"] * gpus, *apptainer_mounts(mounts), *options, image)
