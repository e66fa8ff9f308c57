"""Only using the device shows whether an interpreter's torch, the driver and the chip go together."""

import io
import re
from collections.abc import Iterator

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import Process
from launcher.core.site import Site, host_of
from launcher.diagnose.causes import find_causes
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.toolchain import torch_targets
from launcher.diagnose.events import NETS
from launcher.facts.asking import NoReplyError, Reply, ask
from launcher.facts.containers import asking_site, runtime_for
from launcher.facts.containers.devices import devices_for
from launcher.facts.containers.sites import mount_word
from launcher.facts.failures import all_signatures
from launcher.facts.installed import RUN_INPUT
from launcher.facts.mounts import mounts_of

TRIAL_SECONDS = 120
# It names torch's CUDA targets before the sum, which fails where the first device is not among them.
TRIAL = """import contextlib, {imports}
with contextlib.suppress(Exception):
    print(*torch.cuda.get_arch_list(), flush=True)
(torch.ones(2, device={platform!r}) * 2).cpu()"""


def trial(section: str, launch: Launch) -> Iterator[Check]:
    platform, site = launch.platform, _with_first_device(launch)
    code = TRIAL.format(imports=", ".join(("torch", *platform.packages)), platform=platform.name)
    try:
        reply = ask(site, (launch.python, "-c", RUN_INPUT), TRIAL_SECONDS, code)
    except NoReplyError:
        detail = f"a sum on the first device gave no answer in {TRIAL_SECONDS} s"
        yield Check(section, "torch", "error", detail, "Look in `dmesg` for the driver's complaints.")
        return
    if platform.name == "cuda" and not site.ssh:
        targets = re.findall(r"\b(?:sm|compute)_\w+", reply.output.decode(errors="replace"))
        yield from torch_targets(section, targets)
    yield trial_verdict(section, platform.name, reply)


def _with_first_device(launch: Launch) -> Site:
    spec, host = launch.spec, host_of(launch.spec)
    if not (image := spec.engine.image):
        return host
    process = Process(0, (), {launch.platform.visible_variable: ",".join(launch.hardware.ids[:1])}, host)
    devices = devices_for(launch, process, runtime_for(spec, host, image, real=True).name, real=True)
    taken = {mount.target for mount in mounts_of(spec)}
    mounts = [mount_word(mount) for mount in devices.mounts if mount.target not in taken]
    site = asking_site(spec, words=[*devices.words, *mounts])
    return replace(site, container=(*site.container, *devices.start))


def trial_verdict(section: str, platform: str, reply: Reply) -> Check:
    if reply.status == 0:
        return Check(section, "torch", "ok", f"computes on {platform}")
    cause = next(iter(find_causes(io.BytesIO(reply.errors.encode()))), None)
    if cause is None or cause.code not in {signature.code for signature in all_signatures()}:
        said = cause.message if cause else reply.said or f"exit status {reply.status}"
        fix = "Install the build of torch that fits the driver and the device."
        return Check(section, "torch", "error", f"cannot compute on {platform}: {said}", fix)
    busy = cause.code in ("device-out-of-memory", "device-occupied")
    fix = cause.fix.removesuffix(NETS["doctor"]).strip()
    return Check(section, "torch", "warning" if busy else "error", f"{cause.meaning}: {cause.message}", fix)
