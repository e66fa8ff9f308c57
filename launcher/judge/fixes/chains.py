"""Where to search: the rules' own options first, then any other layout, then other hardware."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from dataclasses import replace as replace_field
from functools import cached_property

from msgspec.structs import replace

from launcher.config.edit import value_at
from launcher.config.schema import to_config
from launcher.core.errors import UsageError
from launcher.core.findings import Changes, Report
from launcher.core.launch import Mode
from launcher.core.spec import DEVICE_AXES, Parallel
from launcher.judge.case import Case
from launcher.judge.fixes.hardware import larger_parts, more_devices
from launcher.judge.fixes.search import Chain, Outcome, Search, changes_of, is_about_layout, words_of
from launcher.judge.layouts import resolve_auto

AUTO_WEIGHT = 6  # a trial with parallel=auto is a search of its own
# The names of steps that are no rule's.
LAYOUT, HARDWARE = "another layout", "other hardware"
LAYOUT_KEYS = (*(f"parallel.{axis}" for axis in (*DEVICE_AXES, "dcp", "ep")), "engine.offload")


@dataclass(frozen=True)
class Chains:
    case: Case
    start: Outcome
    tried: Callable[[Iterable[str], Mode], Outcome]
    refuses: Callable[[str, Report], bool]

    @cached_property
    def here(self) -> Search:
        """On the launch's own hardware, which may grow only where its size was assumed."""
        launch = self.start.launch
        is_open = launch.hardware.count_assumed and "platform.nodes" not in self.case.stated
        return self._search(launch.mode, may_grow=is_open and not launch.pasted)

    @cached_property
    def away(self) -> Search:
        """The search on other hardware. It judges as a dry run does, to leave out this machine."""
        mode = self.start.launch.mode
        return self._search("dry-run" if mode == "run" else mode, may_grow=False)

    def _search(self, mode: Mode, may_grow: bool) -> Search:
        weight = AUTO_WEIGHT if self.case.spec.parallel.auto else 1
        return Search(self.start, mode, self.tried, self.refuses, may_grow, weight)

    def clearing(self, code: str, report: Report) -> Chain | None:
        """A chain that clears this report, and leaves nothing that refuses the launch."""
        search, remedy = self.here, self._remedy
        if remedy is None or self.refuses(code, report):
            return remedy
        mended = search.outcome(remedy) if remedy else self.start
        if mended is None or code not in mended.codes:
            return remedy
        reports = [(name, one) for name, one in mended.found if name == code]
        return search.mended([(*remedy, step) for step in search.steps(reports)], code)

    @cached_property
    def _remedy(self) -> Chain | None:
        """One chain of changes that clears every refusal, so that all findings offer the same fix."""
        search = self.here
        if not (obstacles := search.obstacles(self.start)):
            return ()
        found = search.mended([(step,) for step in search.steps(obstacles)])
        found = found or self._with_other_layout(search, (), self.start)
        if not found and search.may_grow and any(is_about_layout(*report) for report in obstacles):
            return self._on_first(search, more_devices(self.start.launch))
        return found

    def _with_other_layout(self, search: Search, base: Chain, outcome: Outcome) -> Chain | None:
        """The rules propose near layouts. parallel=auto knows all, and gives the leanest if none fits."""
        obstacles = search.obstacles(outcome)
        relevant = any(is_about_layout(*report) for report in obstacles) and not search.is_stuck(obstacles)
        if (
            not relevant
            or self.case.spec.parallel.auto
            or outcome.launch.memory is None
            or outcome.launch.roles
        ):
            return None

        try:
            asked = self.case.followed_by(words_of(changes_of(base)))
            unbound = replace(asked.spec, parallel=Parallel(auto=True))
            best = resolve_auto(replace_field(asked, spec=unbound), search.mode)
        except UsageError:
            return None
        old, new = to_config(outcome.launch.spec), to_config(best.spec)
        layout = {key: value_at(new, key) for key in LAYOUT_KEYS if value_at(new, key) != value_at(old, key)}
        return search.mended([(*base, (LAYOUT, layout))]) if layout else None

    def elsewhere(self, code: str, report: Report) -> list[Chain]:
        """With the fewest more devices that pass, and with the smallest other part."""
        # A real run also has findings about this machine's software, which no device would clear.
        dry = self.away.outcome(()) if self.start.launch.mode == "run" else self.start
        refused = dry and any(name == code and self.refuses(name, one) for name, one in dry.found)
        relevant = refused and (is_about_layout(code, report) or self._part_matters(code))
        return self._elsewhere if relevant else []

    def _part_matters(self, code: str) -> bool:
        outcomes = (self.away.outcome(((HARDWARE, part),)) for part in larger_parts(self.start.launch))
        return any(outcome and code not in outcome.codes for outcome in outcomes)

    @cached_property
    def _elsewhere(self) -> list[Chain]:
        kinds = (more_devices(self.start.launch), larger_parts(self.start.launch))
        return [chain for kind in kinds if (chain := self._on_first(self.away, kind))]

    def _on_first(self, search: Search, hardware: Iterable[Changes]) -> Chain | None:
        for step in ((HARDWARE, changes) for changes in hardware):
            outcome = search.outcome((step,))
            if outcome is None or search.is_stuck(search.obstacles(outcome)):
                continue
            chain = search.mended([(step,)]) or self._with_other_layout(search, (step,), outcome)
            if chain and step in chain:
                return chain
        return None
