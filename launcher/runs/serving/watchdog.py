"""Tell a dead or stuck server from one that is busy, asleep or wrong about a single request."""

import time

from launcher.core.errors import RunError
from launcher.facts.sockets import ESTABLISHED, LISTENING, sockets_on
from launcher.runs.serving.client import Client, Refused, RequestFailed, TimedOut
from launcher.runs.serving.probes import Probe

# A verdict needs this many bad rounds in a row, as well as their time.
FEWEST_TIME_OUTS, FEWEST_ERRORS = 2, 5
DEAD_ENGINE_SECONDS = 10  # vLLM's /health fails only once its engine is dead for good
SECOND_TRY_SECONDS = 30


class Unresponsive(RunError):
    """The server is dead or stuck, so no request in flight is worth waiting for."""


class Watchdog:
    def __init__(self, client: Client, probe: Probe | None, may_sleep_unseen: bool = False) -> None:
        self.client, self.limit = client, client.spec.timeouts.request
        self.probe = probe if probe and probe.cheap else None
        self.may_sleep_unseen = may_sleep_unseen
        self.work: list[str] = []
        self.resting = False
        self.troubles: list[RunError] = []  # since the last sign of life
        self.troubled_since = 0.0

    def check(self) -> None:
        """One round. Raises once the server is certainly dead or stuck."""
        if not self.troubles:
            self.troubled_since = time.monotonic()
        try:
            self._require_health()
            self._require_answer()
        except RunError as trouble:
            self.troubles.append(trouble)
        else:
            self.troubles = []
            return
        last, lasted = self.troubles[-1], time.monotonic() - self.troubled_since
        time_outs = sum(isinstance(trouble, TimedOut) for trouble in self.troubles)
        if time_outs >= FEWEST_TIME_OUTS and lasted >= self.limit:
            raise Unresponsive(f"it hung while serving: {last}")
        needed = self.limit if isinstance(last, RequestFailed) else min(self.limit, DEAD_ENGINE_SECONDS)
        if len(self.troubles) >= FEWEST_ERRORS and lasted >= needed:
            raise Unresponsive(f"it failed every check for {lasted:.0f} s while serving: {last}")

    @property
    def _patience(self) -> float:
        waited = time.monotonic() - self.troubled_since >= self.limit and self.troubles
        return min(self.limit, SECOND_TRY_SECONDS) if waited else self.limit

    def _require_health(self) -> None:
        began, patience = time.monotonic(), self._patience
        if (health := self.client.get(self.client.health_route, patience)) is None:
            kind = TimedOut if time.monotonic() - began >= patience else RequestFailed
            raise kind("no answer to /health (timeouts.request)")
        # While it adds or drops replicas, vLLM gives 503 for every route.
        if health.is_server_error and "scaling" not in health.text and not self._is_resting():
            raise RunError(f"/health answered {health.status_code}")

    def _require_answer(self) -> None:
        # A request can crash a sleeping engine, so sleep is ruled out first.
        if self.probe is None or self._is_resting():
            return
        self.work = self.work if self.troubles else self.client.work_so_far()
        try:
            self.probe.send(self.client, self._patience)
        except Refused:
            pass
        except RequestFailed:
            if not (self._is_excused() or self._cannot_tell()):
                raise

    def _is_resting(self) -> bool:
        if (resting := self.client.is_resting()) is not None:  # an update of the weights delays the answer
            self.resting = resting
        return self.resting

    def _is_excused(self) -> bool:
        """Whether the server is asleep or paused, or its work counters have moved since the last look."""
        before, self.work = self.work, self.client.work_so_far() or self.work
        return self.work != before or self._is_resting()

    def _cannot_tell(self) -> bool:
        """Without statistics, a full queue looks like a hang."""
        if self.may_sleep_unseen or self.work:
            return self.may_sleep_unseen
        states = {one.state for one in sockets_on(self.client.place.host, self.client.place.port)}
        on_this_machine = LISTENING in states and not self.client.place.tunnel
        return ESTABLISHED in states or not on_this_machine
