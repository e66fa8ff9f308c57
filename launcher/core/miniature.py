"""What a backend tells the launcher about the small server of a rehearsal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from launcher.core.launch import Launch

# What decides how far two sound runs differ. A router picks among experts or tokens, and rounding can
# change its pick.
Precision = Literal["float32", "16 bits", "routed", "quantised"]


@dataclass(frozen=True, kw_only=True)
class Miniature:
    weights: str  # in words, such as "seeded weights and 2 of 30 layers"
    real: bool = False  # the weights are the checkpoint's
    batch: int  # the most requests that the server runs at once
    media: tuple[str, ...] = ()  # "image" and "audio", where a request may hold them
    incomparable: str | None = None  # why its log-probabilities cannot be compared
    precision: Precision = "quantised"
    plainest: Launch | None = None  # the launch to compare with, where that is another and can be started
    gaps: tuple[str, ...] = ()  # what this miniature cannot show
