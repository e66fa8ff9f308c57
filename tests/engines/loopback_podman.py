"""A real Podman with private files, and an image that borrows this machine's programs through mounts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

IMAGE = "localhost/launch-test:1"
CHECKOUT = Path(__file__).resolve().parents[2]
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "{home}/tmp"
[network]
network_config_dir = "{home}/networks"
"""
STORAGE_CONF = """
[storage]
driver = "vfs"
graphroot = "{home}/graph"
runroot = "{home}/run"
"""


class Podman:
    def __init__(self, home):
        self.home = home
        # What a launcher, or the sshd of a host, needs. Docker's client is kept from any real daemon.
        self.settings = {
            "CONTAINERS_CONF": str(home / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
            "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        }

    def __call__(self, *words):
        done = subprocess.run(
            ["podman", *words], env=os.environ | self.settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def containers(self):
        """Their ids, whether they run or not."""
        return self("ps", "--all", "--quiet").split()

    def mounts(self, python):
        """What that interpreter needs in the image. The stand-in's lies in a folder of its own."""
        folders = {Path("/usr"), Path(sys.base_prefix), Path(sys.prefix), CHECKOUT, Path(python).parent}
        tops = [one for one in folders if not any(other in one.parents for other in folders)]
        return [f"{folder}:{folder}:ro" for folder in sorted(tops)]

    def overrides(self, python, *more_mounts):
        """For a launch in the image. `python` is a path, or the `stand_in` fixture."""
        python = str(python).removeprefix("engine.python=")
        mounts = json.dumps([*self.mounts(python), *more_mounts], ensure_ascii=False)
        keys = {"engine.image": IMAGE, "engine.python": python, "container.runtime": "podman"}
        return [*(f"{key}={value}" for key, value in keys.items()), f"container.mounts={mounts}"]

    def make_image(self):
        tree = self.home / "tree"
        for name in ("usr", "etc", "root", "tmp"):
            (tree / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (tree / name).symlink_to(f"usr/{name}")
        (tree / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
        (tree / "etc/only-in-the-image.jinja").write_text("{{ messages }}")
        archive = shutil.make_archive(str(self.home / "image"), "tar", tree)
        # As in the makers' images, the entry point is not what a launch wants to run.
        changes = ("ENV PATH=/usr/local/bin:/usr/bin", 'ENTRYPOINT ["/usr/bin/false"]')
        self("import", "--quiet", *(f"--change={change}" for change in changes), archive, IMAGE)


@contextmanager
def loopback_podman():
    """Give a launcher `.settings` in its environment, and `.overrides(python)` on its command line."""
    if not (shutil.which("podman") and shutil.which("runc") and os.geteuid() == 0):
        pytest.skip("needs podman, runc and root")
    with tempfile.TemporaryDirectory(prefix="podman-", dir="/tmp") as folder:  # its sockets need a short path
        podman = Podman(Path(folder))
        (podman.home / "containers.conf").write_text(CONTAINERS_CONF.format(home=folder))
        (podman.home / "storage.conf").write_text(STORAGE_CONF.format(home=folder))
        podman.make_image()
        try:
            yield podman
        finally:
            podman("rm", "--all", "--force", "--time=0")
