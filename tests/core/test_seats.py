from random import Random

import pytest

from launcher.core.seats import Wanted, loads, seated


def places(ranks, nodes, per_node=8):
    seats = seated([Wanted("server", n, count) for n, count in enumerate(ranks)], nodes, per_node)
    return [(list(seat.nodes), seat.devices.start, len(seat.devices)) for seat in seats]


@pytest.mark.parametrize(
    ("ranks", "nodes", "expected"),
    [
        ([2, 4], 1, [([0], 0, 2), ([0], 2, 4)]),
        ([1, 1], 2, [([0], 0, 1), ([1], 0, 1)]),
        ([8, 8], 4, [([0, 1], 0, 4), ([2, 3], 0, 4)]),
        ([4, 4, 16], 3, [([0], 0, 4), ([0], 4, 4), ([1, 2], 0, 8)]),
        ([4, 4, 8], 2, [([0], 0, 4), ([0], 4, 4), ([1], 0, 8)]),
        ([8, 8], 1, [([0], 0, 8), ([1], 0, 8)]),
    ],
)
def test_where_engines_sit(ranks, nodes, expected):
    assert places(ranks, nodes) == expected


def test_no_device_is_taken_twice_and_no_node_is_skipped():
    random = Random(0)
    for _ in range(500):
        engines = [
            Wanted("server", n, random.choice([1, 2, 3, 4, 8, 16, 24])) for n in range(random.randint(2, 9))
        ]
        seats = seated(engines, random.randint(1, 8), 8)
        taken = [(node, device) for seat in seats for node in seat.nodes for device in seat.devices]
        assert len(set(taken)) == len(taken) == sum(engine.ranks for engine in engines)
        assert max(device for _, device in taken) < 8
        assert sorted(loads(seats)) == list(range(len(loads(seats))))
