"""The rows of a run that gave no output."""

from dataclasses import dataclass, field

from launcher.runs.batches.index import Ranges, add_number

MOST_SHOWN, MOST_LISTED = 10, 10_000


@dataclass
class Failures:
    items: Ranges = field(default_factory=list)
    count: int = 0
    prompts: list[int] = field(default_factory=list)  # the first ones, numbered as their outputs would be
    reasons: list[str] = field(default_factory=list)
    crashes_in_a_row: int = 0  # of the engine, each by another row, with no output between them

    def add(self, item: int, prompt: int, reason: str) -> None:
        add_number(self.items, item)
        self.count += 1
        if len(self.prompts) < MOST_LISTED and prompt not in self.prompts[-1:]:
            self.prompts.append(prompt)
        if len(self.reasons) < MOST_SHOWN:
            self.reasons.append(reason)

    def text(self, total: int) -> str:
        more = ["the log has the others"] * (self.count > len(self.reasons))
        return f"no output for {self.count:,} of {total:,}: " + "\n  ".join(self.reasons + more)
