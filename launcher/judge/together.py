"""Judge servers that are to run at once, so that each has devices, a port and memory of its own."""

from collections.abc import Iterable

from launcher.judge import Case, Judgement, Policy, judge_all


def judge_together(cases: Iterable[Case], policy: Policy) -> list[Judgement]:
    return judge_all(cases, policy)
