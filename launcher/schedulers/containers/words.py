"""The container of one process."""

import shlex

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import ROUTER, Process
from launcher.core.site import FOLDER, NAME
from launcher.core.tables import WORKERS
from launcher.facts.containers.devices import Devices, devices_for
from launcher.facts.containers.files import Shared, shared_files, user_mounts
from launcher.facts.containers.runtime import runtime_for
from launcher.facts.containers.sites import container_site, mount_word
from launcher.facts.mounts import Mount


def contained(launch: Launch, role: str, process: Process, image: str) -> Process:
    """On an ssh host it works in a folder of its own, and our workers are sent to it."""
    spec, host, real = launch.roles.get(role, launch).spec, process.site, launch.mode == "run"
    runtime = runtime_for(spec, host, image, real)
    real = real and not runtime.lacks
    if role == ROUTER:
        shared, devices = Shared(user_mounts(spec, runtime.home), {}, [], []), Devices()
    else:
        workers = () if host.ssh else (str(WORKERS),)
        shared = shared_files(spec, host, runtime, real, launch.backend.uses_modelscope(spec), workers)
        devices = devices_for(launch, process, runtime.name, real)
    targets = {mount.target for mount in shared.mounts}
    run_folder = [] if host.ssh else [Mount(FOLDER, FOLDER)]
    mounts = [*shared.mounts, *(one for one in devices.mounts if one.target not in targets), *run_folder]
    # The runtime takes each value from its own environment, so that no password is in its command.
    passed = [f"--env={name}" for name in shared.passed]
    site = container_site(spec, host, runtime, image, [*devices.words, *map(mount_word, mounts), *passed])
    owned = (*(mount.target for mount in run_folder), *shared.owned)
    site = replace(site, container=(*site.container, *devices.start), owned=owned)
    return replace(process, env=shared.env | process.env | dict(devices.env), site=site)


def by_hand(process: Process) -> str:
    """Its command for a shell, where no guardian hands the variables in and enters the folder."""
    words = process.command
    if process.site.container[:1] not in (("docker",), ("podman",)):
        return shlex.join(words)
    given = [*(f"--env={name}" for name in process.env), *[f"--workdir={FOLDER}"] * (not process.site.ssh)]
    mount = mount_word(Mount(FOLDER, FOLDER))
    own = [word for word in process.site.container[2:] if word != f"--name={NAME}"]
    spelt = {mount: '--volume="$PWD:$PWD"', f"--workdir={FOLDER}": '--workdir="$PWD"'}
    start = (spelt.get(word) or shlex.quote(word) for word in (*words[:2], *given, *own))
    return " ".join([*start, shlex.join(process.argv)])
