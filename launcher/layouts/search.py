"""Put every candidate layout before the rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from launcher.findings import Problem
from launcher.judge import problems
from launcher.launch import Launch, Mode
from launcher.layouts.candidates import candidates, lists_every_size, sizes
from launcher.layouts.cost import Cost, cost
from launcher.resolve import resolve
from launcher.spec import Parallel, RunSpec


@dataclass(frozen=True)
class Trial:
    spec: RunSpec  # as asked, with this layout
    launch: Launch

    @cached_property
    def found(self) -> list[tuple[str, Problem]]:
        return list(problems(self.launch))

    def codes(self, severity: str) -> set[str]:
        return {code for code, problem in self.found if problem.severity == severity}

    @cached_property
    def cost(self) -> Cost:
        assert self.launch.memory
        return cost(self.launch, self.launch.memory)

    @property
    def order(self) -> tuple[int, float, int]:
        """Layouts with fewer warnings come first, then the better estimate, then fewer devices."""
        score = self.cost.seconds if self.spec.parallel.goal == "latency" else 1 / self.cost.rate
        return len(self.codes("warning")), score, self.launch.devices_needed

    @property
    def overflows(self) -> bool:
        """Whether the weights alone are well past the device. It spares the rules a hopeless layout."""
        memory = self.launch.memory
        if memory is None or memory.unmodelled or not memory.capacity_gib or self.launch.platform == "cpu":
            return False
        return any(demand.least_gib > memory.capacity_gib * 1.1 for demand in memory.demands)

    @property
    def has_room(self) -> bool:
        memory = self.launch.memory
        capacity = memory and memory.capacity_gib
        return bool(memory and capacity and all(d.likely_gib <= capacity * d.share for d in memory.demands))


def on_one_device(spec: RunSpec, mode: Mode) -> Launch:
    """The facts that do not depend on the layout."""
    return resolve(replace(spec, parallel=Parallel(goal=spec.parallel.goal)), mode)


def trials_by_size(spec: RunSpec, base: Launch) -> Iterator[list[Trial]]:
    """All at once on a small machine. On a large one, a smaller size only when the caller asks on."""
    worlds = sizes(base)
    for group in [worlds] if lists_every_size(base) else [[world] for world in worlds]:
        layouts = [
            layout for world in group for layout in candidates(base, world, spec.parallel, spec.backend)
        ]
        specs = [replace(spec, parallel=layout) for layout in layouts]
        trials = [Trial(one, resolve(one, base.mode)) for one in specs]
        yield [trial for trial in trials if trial.launch.memory]


def usable(spec: RunSpec, base: Launch) -> list[Trial]:
    """The layouts that pass. Failing that, those whose only errors are no layout's fault."""
    seen: list[Trial] = []
    for trials in trials_by_size(spec, base):
        trials = [trial for trial in trials if not trial.overflows]
        if passing := [trial for trial in trials if not trial.codes("error")]:
            return passing
        seen += trials
    shared = set.intersection(*(trial.codes("error") for trial in seen)) if seen else set()
    unrelated = {code for code in shared if not code.startswith("memory")}
    return [trial for trial in seen if trial.codes("error") <= unrelated]
