"""Which nodes and devices each engine behind a router takes."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple


class Seat(NamedTuple):
    """One engine's place."""

    role: str
    replica: int
    nodes: range
    devices: range  # positions among the visible devices of each of those nodes


class Wanted(NamedTuple):
    role: str
    replica: int
    ranks: int


def nodes_spanned(ranks: int, per_node: int) -> int:
    """The fewest nodes that can share the ranks equally."""
    fewest = -(-ranks // per_node)
    return next((nodes for nodes in range(fewest, 2 * fewest) if ranks % nodes == 0), fewest)


def seated(engines: list[Wanted], nodes: int, per_node: int) -> tuple[Seat, ...]:
    """Spread over the nodes. Where the engines do not fit, some seats are on nodes past the last."""
    each, left = divmod(nodes, len(engines))
    if each and not left and all(one.ranks % each == 0 and one.ranks <= each * per_node for one in engines):
        return _in_a_row(engines, [each] * len(engines))
    spread = _packed(engines, nodes, per_node, spread=True)
    return spread if len(loads(spread)) <= nodes else _packed(engines, nodes, per_node, spread=False)


def on_own_nodes(engines: list[Wanted], per_node: int) -> tuple[Seat, ...]:
    return _in_a_row(engines, [nodes_spanned(one.ranks, per_node) for one in engines])


def loads(seats: Iterable[Seat], weights: Mapping[str, float] | None = None) -> dict[int, float]:
    """For each node in use, its ranks, or else the sum of its engines' weights, which go by role."""
    found: dict[int, float] = {}
    for seat in seats:
        for node in seat.nodes:
            found[node] = found.get(node, 0) + (weights[seat.role] if weights else len(seat.devices))
    return found


def _in_a_row(engines: list[Wanted], spans: list[int]) -> tuple[Seat, ...]:
    return tuple(
        Seat(one.role, one.replica, range(end - span, end), range(one.ranks // span))
        for one, span, end in zip(engines, spans, accumulate(spans), strict=True)
    )


def _packed(engines: list[Wanted], nodes: int, per_node: int, spread: bool) -> tuple[Seat, ...]:
    """An engine that spans nodes shares none of them. The largest choose first."""
    large = [one for one in engines if one.ranks > per_node]
    spans = {one: nodes_spanned(one.ranks, per_node) for one in large}
    used = [0] * max(0, nodes - sum(spans.values()))
    homes: dict[Wanted, int] = {}
    for one in sorted((one for one in engines if one not in spans), key=lambda one: -one.ranks):
        roomy = [node for node, count in enumerate(used) if count + one.ranks <= per_node]
        if not roomy:
            roomy, used = [len(used)], [*used, 0]
        homes[one] = min(roomy, key=used.__getitem__) if spread else roomy[0]
        used[homes[one]] += one.ranks
    # Nodes and devices are then numbered in the engines' order.
    seats, opened = [], 0
    places: dict[int, tuple[int, int]] = {}
    for one in engines:
        if span := spans.get(one):
            count = -(-one.ranks // span)
            seats.append(Seat(one.role, one.replica, range(opened, opened + span), range(count)))
            opened += span
            continue
        node, first = places.get(homes[one], (opened, 0))
        opened += homes[one] not in places
        places[homes[one]] = (node, first + one.ranks)
        seats.append(Seat(one.role, one.replica, range(node, node + 1), range(first, first + one.ranks)))
    return tuple(seats)
