"""How far the log-probabilities of two servers are apart, and how far is too far."""

from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from launcher.core.miniature import Precision

Top = dict[str, float]  # the likeliest next tokens, with their log-probabilities. Empty stands for NaN
# docs/rehearsal.md has the distances of sound runs that these rest on.
LIMITS: dict[Precision, float] = {"float32": 0.02, "16 bits": 0.25, "routed": 0.5, "quantised": 0.8}
FLAT = 1.0  # added to the heights' sum, so that nearly tied tokens cannot make rounding look large
LEAST_UNIT = 0.25  # for a miniature that hardly sees its context


class Difference(NamedTuple):
    distance: float
    where: str  # such as "the decode steps of a full batch"


def distance(ours: Top, theirs: Top) -> float:
    """From 0 for the same numbers to 1 for no token in common.

    Each token counts by its height above the last of its list, so one that a near-tie puts in only one
    list counts for almost nothing.
    """
    if not (ours and theirs):
        return 1.0
    one, other = _heights(ours), _heights(theirs)
    apart = sum(abs(one.get(token, 0) - other.get(token, 0)) for token in one.keys() | other.keys())
    return apart / (sum(one.values()) + sum(other.values()) + FLAT)


def _heights(top: Top) -> Top:
    floor = min(top.values())
    return {token: value - floor for token, value in top.items()}


def telling(
    differences: Iterable[Difference], unrelated: Sequence[float], precision: Precision
) -> Difference | None:
    """The first place past the limit, since the simplest load is the best lead. Else the farthest.

    In units of the distance that an unrelated context gives: 1 is gibberish, whatever the model.

    A few real layers see far less of their context than seeded ones, and round less too.
    Below float32 a sound run has outliers, as when rounding picks another expert, so medians count.
    """
    unit = max(LEAST_UNIT, median_low(unrelated) if unrelated else 1)
    groups: dict[str, list[float]] = {}
    for value, where in differences:
        groups.setdefault(where, []).append(value / unit)
    typical = max if precision == "float32" else median_low
    places = [Difference(typical(values), where) for where, values in groups.items()]
    return next((one for one in places if one.distance > LIMITS[precision]), max(places, default=None))
