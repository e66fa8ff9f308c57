"""How a caller follows a run. Nothing below the command line prints."""

from pathlib import Path

from launcher.runs.run import Run


class Observer:
    """Does nothing: override what you want to hear. In a sweep, several threads call it."""

    def run_started(self, run: Run) -> None:
        """A single run has passed its checks and has its folder."""

    def sweep_started(self, folder: Path, runs: dict[int, Run]) -> None:
        """With the points that were judged, by number. Refused ones are among them."""

    def phase(self, engine: str, name: str) -> None:
        """An engine has begun a phase, such as "loading weights"."""

    def advance(self, engine: str, fraction: float) -> None:
        """It has done this much of its prompts."""

    def ready(self, run: Run) -> None:
        """Its server has answered a request. It has its `url`, and its address has been said.

        Called again after each restart. A node other than 0 has no `url`, and is ready once started.
        """

    def engine_ended(self, engine: str) -> None: ...

    def run_finished(self, run: Run) -> None: ...

    def say(self, text: str) -> None:
        """Something that the user needs to know, such as a server's address."""

    def warn(self, text: str) -> None:
        """Something is likely wrong, and the run goes on."""
        self.say(f"warning: {text}")
