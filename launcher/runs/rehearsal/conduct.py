"""One rehearsal of a server, from its first load to its verdict."""

from collections.abc import Callable
from dataclasses import replace as replace_launch
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.files import write_atomically
from launcher.core.launch import Launch
from launcher.facts.ports import free_port
from launcher.runs.rehearsal.distance import LIMITS, Difference
from launcher.runs.rehearsal.loads import Load, Loads
from launcher.runs.rehearsal.samples import Sample, compare, sample
from launcher.runs.serving.client import Client, Refused, RequestFailed, TimedOut
from launcher.runs.serving.patience import patiently
from launcher.runs.serving.probes import COMPLETION, Probe
from launcher.runs.serving.start import wait_for_port
from launcher.runs.watch import Watch
from launcher.schedulers import LOG_FILE
from launcher.schedulers.dispatch import plan_launch, submit
from launcher.schedulers.process.relay import find_event

T = TypeVar("T")
PLAINEST_FOLDER = "plainest"
ITSELF = "the same server, asked for one step at a time"
NOT_COMPARED = "wrong numbers, since no log-probabilities were compared"
REAL_WEIGHTS = "faults that depend on the real weights"
SUSPECTS = "To find the cause, try engine.cudagraph_mode=NONE, no speculation, or a simpler layout."


class Rehearsal:
    def __init__(self, client: Client, watch: Watch, probe: Probe | None) -> None:
        self.client, self.watch, self.probe = client, watch, probe
        self.miniature = watch.launch.server.miniature(watch.launch)
        self.limit, self.samples = LIMITS[self.miniature.precision], list[Sample]()
        self.covered, self.gaps = list[str](), list(self.miniature.gaps)
        self.gaps += [] if self.miniature.real else [REAL_WEIGHTS]
        # As `metrics.rehearsal` has it. It is filled in as the rehearsal goes, so a failure keeps it too.
        self.report: dict[str, Any] = {
            "passed": False,
            "distance": None,
            "limit": self.limit,
            "compared_with": None,
            "weights": self.miniature.weights,
            "covered": self.covered,
            "not_covered": self.gaps,
        }

    def push(self) -> None:
        """Raises where the server dies, hangs or contradicts itself."""
        if incomparable := self._why_incomparable():
            self.gaps.insert(0, f"{NOT_COMPARED}: {incomparable}")
        loads = Loads(self.client, self.watch.launch, self.miniature, sampled=not incomparable)
        for name, load in loads.for_server(self.probe) if self.probe else ():
            self.watch.enter(f"rehearsing {name}")
            self._bear(name, load)
        if not self.covered:
            self.gaps.insert(0, "any load: the server took none that the launcher can make")
        self.samples = loads.samples
        if self.samples:
            self.watch.enter("comparing")
            self._judge(self._compared(self.client, self.watch), ITSELF)

    def finish(self) -> None:
        """Stops the server where the plainest launch needs its devices. Raises where the two differ."""
        plainest, spec = self.miniature.plainest, self.watch.spec
        if self.samples and plainest:
            self.watch.job.stop()
            name = f"the plainest launch (eager, {plainest.parallel.product})"
            try:
                found = self._compared_with(plainest, self.watch.log.parent / PLAINEST_FOLDER)
            except RunError as problem:
                where = f"{PLAINEST_FOLDER}/{LOG_FILE}"
                self.gaps.insert(0, f"a comparison with {name}, which failed: {problem}. See {where}")
            else:
                self._judge(found, name)
        elif self.samples and not (spec.is_local and spec.platform.nodes == 1):
            self.gaps.insert(
                0, "a comparison with one eager rank, which is made only on a single local machine"
            )
        if self.report["distance"] is not None:
            self.gaps.append("wrong numbers that an eager launch on one rank gives too")
            self.gaps += ["wrong numbers for pictures and sounds"] if self.miniature.media else []
        elif self.samples:
            self.gaps.insert(0, f"{NOT_COMPARED}: {self._why_none_compared()}")
        self.report["passed"] = True

    def _why_none_compared(self) -> str:
        if any(top for one in self.samples for top in one.tops):
            return "it gave none for single steps"
        problem = "every log-probability is NaN. Check engine.dtype and the quantisation"
        if self.miniature.real:
            raise RunError(f"GIBBERISH: {problem}.")
        self.watch.observer.warn(f"{problem}, though the seeded weights may be at fault.")
        return "they are all NaN"

    def _why_incomparable(self) -> str | None:
        if self.miniature.incomparable:
            return self.miniature.incomparable
        if self.probe is not COMPLETION:
            return "the model gives none"
        if problem := _weights_problem(self.watch.log):
            self.report["weights"] = f"dummy weights in place of {self.miniature.weights}"
            self.gaps += [REAL_WEIGHTS] if self.miniature.real else []
            return problem
        try:
            _patiently(self.client, self.watch, partial(sample, self.client, "", [100, 101], 2))
        except RequestFailed as failure:
            self._require_life(failure)
            return str(failure)
        return None

    def _bear(self, name: str, load: Load) -> None:
        try:
            self.covered.append(_patiently(self.client, self.watch, load))
        except RequestFailed as problem:
            self._require_life(problem)
            if not isinstance(problem, Refused):
                raise RunError(f"a request failed {self.watch.where}: {problem}") from None
            self.watch.observer.warn(f"the server turned down {name}: {problem}")
            self.gaps.insert(0, f"{name}, which the server turned down: {problem}")

    def _require_life(self, problem: RequestFailed) -> None:
        if isinstance(problem, TimedOut):
            raise RunError(f"it hung {self.watch.where}: {problem}") from None
        try:
            assert self.probe is not None
            self.watch.during(partial(self.probe.send, self.client))
        except RequestFailed:
            raise RunError(f"the server broke {self.watch.where}: {problem}") from None

    def _compared(self, client: Client, watch: Watch) -> Difference | None:
        return _patiently(client, watch, partial(compare, client, self.samples, self.miniature.precision))

    def _compared_with(self, launch: Launch, folder: Path) -> Difference | None:
        serve = replace(launch.spec.serve, host="127.0.0.1", port=free_port())
        launch = replace_launch(launch, spec=replace(launch.spec, serve=serve))
        plan, ours = plan_launch(launch), self.watch
        folder.mkdir(exist_ok=True)
        (folder / LOG_FILE).unlink(missing_ok=True)
        for name, text in plan.files.items():
            write_atomically(folder / name, text)
        job, engine = submit(launch, plan, folder).job, f"{ours.engine}, plainest launch"
        assert job is not None
        ours.observer.engine_ended(ours.engine)
        try:
            watch = Watch(job, folder, launch, ours.stop, ours.observer, engine)
            client = wait_for_port(plan, watch)
            watch.ready = True
            if problem := _weights_problem(watch.log):
                raise RunError(problem)
            watch.enter("comparing")
            if (found := self._compared(client, watch)) is None:
                raise RunError("it gave no log-probabilities")
            return found
        finally:
            job.stop()
            ours.observer.engine_ended(engine)

    def _judge(self, found: Difference | None, other: str) -> None:
        if found is None:
            return
        self.report |= {"distance": round(found.distance, 5), "compared_with": other}
        if found.distance > self.limit:
            raise RunError(
                f"GIBBERISH: in {found.where}, the log-probabilities differ from those of {other} "
                f"by {found.distance:.2g}, where a sound launch stays within {self.limit:g}.\n{SUSPECTS}"
            )


def _patiently(client: Client, watch: Watch, requests: Callable[[], T]) -> T:
    return watch.during(partial(patiently, client, requests))


def _weights_problem(log: Path) -> str | None:
    """Each worker reports whether the miniature's weights took the place of the dummy ones."""
    with log.open(encoding="utf-8", errors="replace") as lines:
        events = [found[1] for line in lines if (found := find_event(line))]
    problems = [event.get("problem") for event in events if event["event"] == "miniature"]
    if not problems:
        return "the engine did not use the miniature's loader"
    return next((f"the miniature's weights did not load ({one})" for one in problems if one), None)
