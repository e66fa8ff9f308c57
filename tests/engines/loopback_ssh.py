"""Hosts on loopback: a private OpenSSH server, and a client file that gives it several names.

with ssh_hosts() as hosts:
    cli("model=flux", *hosts.overrides("one", "two"))
"""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from launcher.facts.ports import free_port

NAMES = ("one", "two", "three")
SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host-key
AuthorizedKeysFile {folder}/authorized-keys
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserEnvironment yes
PermitUserRC no
PermitOpen 127.0.0.1:* localhost:*
MaxStartups 100
"""
# The last four fail: nothing listens, the host key is unknown, it has changed, and the login is denied.
CLIENT = """
Host down
  Port {closed}
Host stranger
  HostKeyAlias stranger
Host changed
  HostKeyAlias changed
Host denied
  IdentityFile {folder}/host-key
Host *
  HostName 127.0.0.1
  Port {port}
  User {user}
  HostKeyAlias loopback
  UserKnownHostsFile {folder}/known-hosts
  GlobalKnownHostsFile /dev/null
  IdentitiesOnly yes
  IdentityAgent none
  KexAlgorithms curve25519-sha256
"""
LOGIN = 'cd; . ./profile; exec ${LOGIN_SHELL:-sh} -c "$SSH_ORIGINAL_COMMAND"\n'


class Hosts:
    """Each of NAMES has its own home, temporary folder and first folder on PATH."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "config"

    def overrides(self, *names):
        listed = ",".join(names or NAMES[:2])
        return ["scheduler=ssh", f"cluster.hosts=[{listed}]", f"ssh.config={self.config}"]

    def home(self, name):
        return self.folder / name

    def profile(self, name, lines):
        """Shell lines that run before each command on that host."""
        (self.home(name) / "profile").write_text(lines + "\n")

    def tool(self, name, tool, script):
        (self.home(name) / "bin" / tool).write_text(f"#!/bin/sh\n{script}\n")
        (self.home(name) / "bin" / tool).chmod(0o755)

    def reset(self):
        for name in NAMES:
            shutil.rmtree(self.home(name), ignore_errors=True)
            for inner in ("bin", "tmp"):
                (self.home(name) / inner).mkdir(parents=True)
            self.profile(name, "")

    def processes(self, *names):
        """Whatever a login to those hosts has started, whoever its parent is now."""
        homes = {str(self.home(name)) for name in names or NAMES}
        found = psutil.process_iter(["environ", "status"])
        return [
            one
            for one in found
            if (one.info["environ"] or {}).get("LOOPBACK_HOST") in homes
            and one.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def clients(self):
        """The ssh processes that use this client file."""
        found = psutil.process_iter(["name", "cmdline"])
        named = (one for one in found if one.info["name"] == "ssh")
        return [one for one in named if str(self.config) in (one.info["cmdline"] or ())]

    def temporary_files(self):
        """Ours. torch leaves its own."""
        return [path for name in NAMES for path in (self.home(name) / "tmp").glob("launch-*")]


def _new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


def _write_files(hosts, port):
    folder, authorized, blocks = hosts.folder, [], []
    hosts.reset()
    for name in NAMES:
        home, key = hosts.home(name), _new_key(folder / f"{name}-key")
        variables = {"HOME": home, "LOOPBACK_HOST": home, "TMPDIR": home / "tmp"}
        variables["PATH"] = f"{home}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin"
        options = "".join(f'environment="{variable}={value}",' for variable, value in variables.items())
        authorized.append(f'{options}command="exec sh {folder}/login" {key}\n')
        blocks.append(f"Host {name}\n  IdentityFile {folder}/{name}-key\n")
    (folder / "login").write_text(LOGIN)
    (folder / "authorized-keys").write_text("".join(authorized))
    (folder / "known-hosts").write_text(f"loopback {_new_key(folder / 'host-key')}\nchanged {key}\n")
    values = {"folder": folder, "port": port, "closed": free_port(), "user": getpass.getuser()}
    (folder / "sshd-config").write_text(SERVER.format(**values))
    hosts.config.write_text("".join(blocks) + CLIENT.format(**values))


def _wait_until_listening(server, port, log):
    while True:
        assert server.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)


@contextmanager
def ssh_hosts():
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not sshd:
        pytest.fail("sshd is not installed: install the package openssh-server", pytrace=False)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # where it drops its privileges
    with tempfile.TemporaryDirectory(prefix="hosts-") as name:
        hosts, port, log = Hosts(Path(name)), free_port(), Path(name, "sshd.log")
        _write_files(hosts, port)
        with subprocess.Popen([sshd, "-D", "-f", f"{name}/sshd-config", "-E", log]) as server:
            try:
                _wait_until_listening(server, port, log)
                yield hosts
            finally:
                for process in (*hosts.clients(), *hosts.processes()):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                server.kill()
