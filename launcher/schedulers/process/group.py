"""A plan's processes as one job. The end of any of a server's, or the failure of any, ends it."""

from pathlib import Path

from msgspec.structs import replace

from launcher.core.plan import ROUTER, Plan, Process, Role, Server
from launcher.core.secrets import Secrets, revealed
from launcher.core.spec import SchedulerName
from launcher.schedulers.interface import Handle, Job, Place
from launcher.schedulers.process.handles import handle_of
from launcher.schedulers.process.job import LocalJob, place_of


class Group(Job):
    """The plan's markers are filled in. With `node`, it starts only that node's processes."""

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        grace: float,
        secrets: Secrets,
        *,
        node: int | None = None,
        output: int | None = None,
    ) -> None:
        self.serves, self.jobs = plan.server is not None, list[LocalJob]()
        # A request passes the router, then an engine's first node, then its others. They stop in that order.
        self.turns: tuple[list[LocalJob], ...] = ([], [], [])
        self.failed: LocalJob | None = None
        try:
            for role in plan.roles:
                for process in (one for one in role.processes if node in (None, one.node)):
                    label, open_process = label_of(plan, role, process), _revealed(process, secrets)
                    self.jobs.append(
                        LocalJob(open_process, folder, grace, output, label=label, files=plan.files)
                    )
                    follows = self.serves and process is not role.processes[0]
                    self.turns[0 if role.name == ROUTER else 1 + follows].append(self.jobs[-1])
        except BaseException:
            self.stop()
            raise

    def handle(self, scheduler: SchedulerName) -> Handle:
        return handle_of(scheduler, self.jobs)

    def waiting(self) -> str | None:
        return None

    def place(self, server: Server) -> Place | None:
        return place_of(server)

    def poll(self) -> int | None:
        codes = {job: job.poll() for job in self.jobs}
        # A headless vLLM node exits with 0 when its workers die.
        ended = (job for job, code in codes.items() if code or (code == 0 and self.serves))
        self.failed = self.failed or next(ended, None)
        if self.failed:
            return codes[self.failed] or int(len(codes) > 1)
        return None if None in codes.values() else 0

    def lost(self, ready: bool) -> str | None:
        job = self.failed
        return f"{job.label} (exit status {job.poll()})" if job and len(self.jobs) > 1 else None

    def hurry(self) -> None:
        for job in self.jobs:
            job.hurry()

    def stop(self) -> None:
        for turn in [self.jobs] if self.failed else self.turns:
            for job in turn:
                job.begin_to_stop()
            for job in turn:
                job.stop()


def label_of(plan: Plan, role: Role, process: Process) -> str:
    """Such as "decode 1" or "node 0". Empty for a launch of one process on this machine."""
    on_node = process.site.ssh or any(one.node for one in plan.processes)
    return " ".join(
        [*[plan.name_of(role)] * (len(plan.roles) > 1), *[f"node {process.node}"] * bool(on_node)]
    )


def _revealed(process: Process, secrets: Secrets) -> Process:
    return replace(process, env=revealed(process.env, secrets))
