"""A context that fits the KV cache."""

from math import log2

from launcher.core.findings import Changes
from launcher.core.memory import Demand

USEFUL_CONTEXT = 2048


def shorter_context(demand: Demand, key: str) -> list[Changes]:
    longest = demand.longest_context or 0
    if not demand.context or not min(USEFUL_CONTEXT, demand.context // 16 or 1) <= longest < demand.context:
        return []
    return [{key: 2 ** int(log2(longest))}]
