"""Chain the rules' options until nothing refuses the launch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from launcher.config.overrides import override_text
from launcher.config.schema import split_role
from launcher.core.errors import UsageError
from launcher.core.findings import Changes, Report, Reports
from launcher.core.launch import Launch, Mode
from launcher.core.secrets import HIDDEN
from launcher.core.spec import INEXACT_AXES

MAX_OPTIONS = 8  # of one report
# In trials of a few milliseconds. They keep a refusal quick, however many faults it has.
TRIALS_FOR_A_SEARCH, TRIALS_TO_AVOID_A_WARNING, TRIALS_IN_ALL = 60, 12, 240

Step = tuple[str, Changes]  # a rule's code, and the option of its that is taken
Chain = tuple[Step, ...]


def is_about_layout(code: str, report: Report) -> bool:
    keys = (key for option in report.options for key in option)
    placing = any(split_role(key)[1].startswith(("parallel.", "stages.")) for key in keys)
    return placing or code.startswith(("memory", "too-few", "no-layout"))


def changes_of(chain: Chain) -> Changes:
    """In the order of their last mention, as on a command line."""
    changes: Changes = {}
    for key, value in (pair for _, option in chain for pair in option.items()):
        changes.pop(key, None)
        changes[key] = value
    return changes


def words_of(changes: Changes) -> tuple[str, ...]:
    return tuple(override_text(key, value) for key, value in changes.items())


@dataclass(frozen=True)
class Outcome:
    launch: Launch
    found: Reports

    @property
    def codes(self) -> set[str]:
        return {code for code, report in self.found if report.severity != "note"}

    @property
    def is_tight(self) -> bool:
        launch = self.launch
        certain = (
            not launch.hardware.part_assumed and not launch.model.guessed and launch.platform.has_devices
        )
        return bool(
            certain and "memory-tight" in self.codes and launch.memory and launch.memory.likely_overflows
        )


@dataclass
class Search:
    start: Outcome
    mode: Mode
    tried: Callable[[Iterable[str], Mode], Outcome]  # the launch with more overrides
    refuses: Callable[[str, Report], bool]
    may_grow: bool  # whether an option may ask for more devices or nodes
    weight: int = 1  # how much a trial counts towards TRIALS_IN_ALL
    trials: int = 0
    _known: dict[tuple[str, ...], Outcome | None] = field(default_factory=dict)

    def outcome(self, chain: Chain) -> Outcome | None:
        """None where the overrides are no valid input, or the trials are spent."""
        try:
            words = words_of(changes_of(chain))
        except UsageError:
            return None
        if words not in self._known and self.trials < TRIALS_IN_ALL:
            self.trials += self.weight
            try:
                self._known[words] = self.tried(words, self.mode)
            except UsageError:
                self._known[words] = None
        return self._known.get(words)

    def obstacles(self, outcome: Outcome, target: str | None = None) -> Reports:
        """What refuses a launch, with the warnings of the rule that is to be cleared.

        A change that would likely run out of memory is no fix either, though it only gets a warning.
        """
        targets = {target, *["memory-tight"] * (outcome.is_tight and not self.start.is_tight)}
        return [
            (code, report)
            for code, report in outcome.found
            if self.refuses(code, report) or (code in targets and report.severity != "note")
        ]

    def is_stuck(self, obstacles: Reports) -> bool:
        """Whether a report is just as it was at the start, and no setting is known to help."""
        unchanged = (report for report in obstacles if report in self.start.found)
        return any(not report.options and not is_about_layout(code, report) for code, report in unchanged)

    def steps(self, reports: Reports) -> list[Step]:
        return [
            (code, option)
            for code, report in reports
            for option in [one for one in report.options if self.allows(one)][:MAX_OPTIONS]
        ]

    def allows(self, option: Changes) -> bool:
        """A fix neither changes the output unasked, nor counts on devices that the user lacks."""
        if not option or HIDDEN in repr(option):  # the value of a secret cannot be typed from here
            return False
        launch = self.start.launch
        inexact = any(option.get(f"parallel.{a}", 1) > 1 == getattr(launch.parallel, a) for a in INEXACT_AXES)
        return not inexact and (self.may_grow or not self._grows(option))

    def _grows(self, option: Changes) -> bool:
        hardware = self.start.launch.hardware
        counts = {"platform.nodes": hardware.nodes, "platform.devices": hardware.per_node}
        return any((option.get(key) or 0) > count for key, count in counts.items())

    def mended(self, chains: Iterable[Chain], target: str | None = None) -> Chain | None:
        """One of the chains, made longer until no obstacle is left. One that adds no warning is preferred.

        All are tried first. Then the one with the fewest obstacles is followed, the shortest among equals.
        """
        order = count()
        waiting = [(0, 0, next(order), chain) for chain in chains]
        seen: set[frozenset[str]] = {frozenset()}
        warned: Chain | None = None
        limit = self.trials + TRIALS_FOR_A_SEARCH
        while waiting and self.trials < limit:
            chain = heappop(waiting)[-1]
            changes = frozenset(map(repr, changes_of(chain).items()))
            if changes in seen or (outcome := self.outcome(chain)) is None:
                continue
            seen.add(changes)
            if self.is_stuck(obstacles := self.obstacles(outcome, target)):
                continue
            if not obstacles and not self.new_warnings(outcome):
                return self._shortened(chain, target)
            if not obstacles and warned is None:
                warned, limit = chain, self.trials + TRIALS_TO_AVOID_A_WARNING
            for step in self.steps(obstacles or self.new_warnings(outcome)):
                heappush(waiting, (max(len(obstacles), 1), len(chain), next(order), (*chain, step)))
        return warned and self._shortened(warned, target)

    def new_warnings(self, outcome: Outcome) -> Reports:
        before = {code for code, report in self.start.found if report.severity == "warning"}
        return [(code, p) for code, p in outcome.found if p.severity == "warning" and code not in before]

    def _shortened(self, chain: Chain, target: str | None) -> Chain:
        """Without the steps that a later one made needless."""
        whole = self.outcome(chain)
        for step in chain[:-1]:
            shorter = tuple(one for one in chain if one is not step)
            outcome = self.outcome(shorter)
            if whole and outcome and not self.obstacles(outcome, target) and outcome.codes <= whole.codes:
                chain = shorter
        return chain
