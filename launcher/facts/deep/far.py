"""The deep worker on an ssh host or in an image. Its code and variables go over its input."""

import os

import msgspec
from msgspec.structs import replace

from launcher.core.engine_check import Question
from launcher.core.launch import Launch
from launcher.core.secrets import HIDDEN, USUAL_KEYS
from launcher.core.site import Site, host_of
from launcher.core.tables import WORKERS, worker_files
from launcher.facts.boot import boot
from launcher.facts.containers.files import shared_files
from launcher.facts.containers.runtime import runtime_for
from launcher.facts.containers.sites import container_site, mount_word

BOOT = boot("start")
READY = b"@deep ready"  # until then, a question would be read as a part of the first line
START = """
import os, pathlib, shutil, subprocess, tempfile
scratch = tempfile.mkdtemp(prefix="launch-deep-")
try:
    for name, text in sent["files"].items():
        path = pathlib.Path(scratch, "workers", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    env = {**os.environ, **sent["env"], **{name: scratch for name in sent["to_scratch"]}}
    print("\\n" + sent["ready"], flush=True)
    argv = [sent["python"], scratch + "/workers/run_deep.py", scratch]
    subprocess.call(argv, cwd=scratch, env=env, start_new_session=True)
finally:
    shutil.rmtree(scratch, ignore_errors=True)
"""
# Where the hubs' libraries write. A container's root must leave nothing in the user's caches.
HUB_CACHES = ("HF_HOME", "HF_HUB_CACHE", "MODELSCOPE_CACHE")


def first_line(python: str, question: Question, site: Site) -> bytes:
    keys = {name: os.environ[name] for name in USUAL_KEYS if name in os.environ}
    sent = {
        "start": START,
        "ready": READY.decode(),
        "python": python,
        "files": {
            str(path.relative_to(WORKERS)): path.read_text("utf-8") for path in worker_files(deep=True)
        },
        "env": keys | {name: value for name, value in question.env.items() if value != HIDDEN},
        "to_scratch": HUB_CACHES if site.container else (),
    }
    return msgspec.json.encode(sent) + b"\n"


def site_for(launch: Launch, question: Question) -> Site:
    """A container sees the launch's files, and can change none."""
    spec, host = launch.spec, host_of(launch.spec)
    if not (image := spec.engine.image):
        return host
    runtime = runtime_for(spec, host, image, real=True)
    model = (question.model,) if question.model.startswith("/") else ()
    shared = shared_files(spec, host, runtime, real=True, modelscope=False, more=model)
    mounts = [replace(one, modes=("ro",)) for one in shared.mounts]
    words = [*map(mount_word, mounts), *(f"--env={name}" for name in shared.passed)]
    return container_site(spec, host, runtime, image, words)
