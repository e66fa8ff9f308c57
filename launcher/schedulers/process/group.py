"""A plan's processes as one job. The end of any of a server's, or the failure of any, ends it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from launcher.core.plan import ROUTER, Plan, Process, Role, Server
from launcher.core.secrets import Secrets, revealed
from launcher.core.spec import SchedulerName
from launcher.schedulers.interface import Handle, Job, Place
from launcher.schedulers.process.handles import handle_of
from launcher.schedulers.process.job import LocalJob, place_of


@dataclass
class Member:
    role: Role
    process: Process
    job: LocalJob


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
        self._plan, self.members = plan, list[Member]()
        self.start = partial(LocalJob, folder=folder, grace=grace, output=output, files=plan.files)
        self.failed: Member | None = None
        try:
            for role in plan.roles:
                for process in (one for one in role.processes if node in (None, one.node)):
                    opened = replace(process, env=revealed(process.env, secrets))
                    job = self.start(opened, label=label_of(plan, role, process))
                    self.members.append(Member(role, opened, job))
        except BaseException:
            Group.stop(self)
            raise

    def handle(self, scheduler: SchedulerName) -> Handle:
        return handle_of(scheduler, [one.job for one in self.members])

    def waiting(self) -> str | None:
        return None

    def place(self, server: Server) -> Place | None:
        return place_of(server)

    def poll(self) -> int | None:
        codes = [one.job.poll() for one in self.members]
        for member, code in zip(self.members, codes, strict=True):
            # A headless vLLM node exits with 0 when its workers die.
            if code or (code == 0 and self._plan.server):
                self.failed = self.failed or member
        if self.failed:
            return self.failed.job.poll() or int(len(codes) > 1)
        return None if None in codes else 0

    def lost(self, ready: bool) -> str | None:
        job = self.failed and self.failed.job
        return f"{job.label} (exit status {job.poll()})" if job and len(self.members) > 1 else None

    def hurry(self) -> None:
        for member in self.members:
            member.job.hurry()

    def stop(self) -> None:
        """A request passes the router, then an engine's first node, then its others. They drain in turn."""
        turns: tuple[list[Member], ...] = ([], [], [])
        for one in self.members:
            at_once = self.failed or not self._plan.server or one.role.name == ROUTER
            turns[0 if at_once else 1 + (one.process.node != one.role.processes[0].node)].append(one)
        for turn in turns:
            _stop(turn)

    def blame(self, part: str) -> None:
        named = (one for one in self.members if f"{one.job.label} ".startswith(f"{part} "))
        self.failed = self.failed or (next(named, None) if len(self.members) > 1 else None)
        for member in self._failed_engine:
            member.job.hurry()

    def drop_failed_replica(self) -> bool:
        """Prefill and decode keep each other's addresses in memory, so neither is started again alone."""
        replicas = len(self._plan.roles) > 1 and len({role.name for role in self._plan.engines}) == 1
        if not (replicas and self.failed and self.failed.role.name != ROUTER):
            return False
        _stop(self._failed_engine)
        return True

    def revive(self, handle: Handle) -> Handle:
        for member in self._failed_engine:
            member.job = self.start(member.process, label=member.job.label)
        self.failed = None
        return self.handle(handle.scheduler)

    @property
    def _failed_engine(self) -> list[Member]:
        return [one for one in self.members if self.failed and one.role is self.failed.role]


def _stop(members: list[Member]) -> None:
    for member in members:
        member.job.begin_to_stop()
    for member in members:
        member.job.stop()


def label_of(plan: Plan, role: Role, process: Process) -> str:
    """Such as "decode 1" or "node 0". Empty for a launch of one process on this machine."""
    on_node = process.site.ssh or any(one.node for one in plan.processes)
    return " ".join(
        [*[plan.name_of(role)] * (len(plan.roles) > 1), *[f"node {process.node}"] * bool(on_node)]
    )
