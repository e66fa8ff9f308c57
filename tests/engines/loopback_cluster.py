"""Two nodes on loopback: a private Slurm cluster, and `launch` commands to watch and to end."""

import getpass
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from command_line import LAUNCH, until

from launcher.facts.ports import free_port
from launcher.schedulers.process.tree import end, task_of

PATIENCE_SECONDS = 900
SLURM_CONF = """
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
GresTypes=npu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=32 Gres=npu:8
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=32 Gres=npu:8
PartitionName=main Nodes=n1,n2 Default=YES State=UP
PartitionName=closed Nodes=n1,n2 State=DOWN
"""


def stop(process):
    if process.poll() is None:
        end([process.pid], 5)
    process.wait()


class Slurm:
    def __init__(self, home):
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        self.env |= {"SLURM_CONF": str(home / "slurm.conf"), "PATH": f"{os.environ['PATH']}:/usr/sbin"}

    def __call__(self, *argv):
        return subprocess.run(argv, env=self.env, capture_output=True, text=True).stdout.strip()

    def jobs(self):
        return self("squeue", "--noheader", "--format=%i").split()


@contextmanager
def slurm_cluster():
    if not shutil.which("sbatch"):
        pytest.fail("Slurm is not installed: run scripts/install_daemons.sh", pytrace=False)
    with ExitStack() as stack:
        # Not pytest's folder, whose name is too long for a socket.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        slurm, user = Slurm(home), getpass.getuser()
        ports = [free_port() for _ in range(3)]
        (home / "slurm.conf").write_text(SLURM_CONF.format(home=home, user=user, ports=ports))
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        # As sites do it: n1 names its NPUs' files, and n2 only counts them.
        for index in range(8):
            (home / f"davinci{index}").symlink_to("/dev/null")
        gres = f"NodeName=n1 Name=npu File={home}/davinci[0-7]\nNodeName=n2 Name=npu Count=8\n"
        (home / "gres.conf").write_text(gres)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        log = stack.enter_context((home / "daemons.log").open("w"))

        def daemon(*argv):
            process = subprocess.Popen(argv, env=slurm.env, cwd=home, stdout=log, stderr=log)
            stack.callback(stop, process)
            return process

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = daemon(
            "munged", "-F", "-f", *(f"--{flag}={home}/munge.{kind}" for flag, kind in files.items())
        )
        until(lambda: (home / "munge.socket").exists() or munge.poll() is not None)
        daemons = [munge, daemon("slurmctld", "-D"), *(daemon("slurmd", "-D", "-N", n) for n in ("n1", "n2"))]

        def both_idle():
            assert all(one.poll() is None for one in daemons), (home / "daemons.log").read_text()
            return slurm("sinfo", "--noheader", "--partition=main", "--format=%D %t") == "2 idle"

        until(both_idle)
        yield slurm


class Launched:
    """A `launch --json` command, with a folder of its own for its runs."""

    def __init__(self, folder, env, *words):
        self.folder = folder
        folder.mkdir(parents=True)
        argv = [LAUNCH, *words, "--json", "--output", folder / "runs"]
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            self.process = subprocess.Popen(argv, env=env, cwd=folder, stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stop(self.process)
        end([process.pid for process in self.engine_processes()], 1)

    @property
    def said(self):
        return (self.folder / "err").read_text()

    @property
    def log(self):
        return "".join(path.read_text(errors="replace") for path in self.folder.glob("runs/**/log.txt"))

    def wait_for(self, text):
        def seen():
            ended = self.process.poll() is not None
            found = text in self.log or text in self.said
            assert found or not ended, self.said + self.log[-6000:]
            return found

        until(seen, PATIENCE_SECONDS)

    def finish(self, status):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.said + self.log[-6000:]
        return json.loads((self.folder / "out").read_text())["runs"]

    def engine_processes(self):
        """Whatever runs in this command's run folders, whoever its parent is."""
        runs = self.folder / "runs"
        found = [p for p in psutil.process_iter(["cwd"]) if Path(p.info["cwd"] or "/").is_relative_to(runs)]
        return [process for process in found if task_of(process.pid)]
