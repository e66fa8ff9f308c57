"""What Slurm's options say of the devices."""

import pytest

from launcher.facts.gres import allocation_of


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"gres": "gpu:h100:4"}, ("cuda", "h100", 4, None)),
        ({"gres": "gpu:4", "nodes": 2}, (None, None, 4, 2)),
        ({"gres": "gpu"}, (None, None, 1, None)),
        ({"gres": "scratch:100G,gpu:a100_80gb"}, ("cuda", "a100_80gb", 1, None)),
        ({"gres": "gpu:a100:2,gpu:v100:2"}, (None, None, 4, None)),
        ({"gres": "gpu:a100_3g.20gb:1"}, (None, None, 1, None)),
        ({"gres": "gpu:big:2"}, (None, None, 2, None)),
        ({"gres": "npu:8"}, ("npu", None, 8, None)),
        ({"gres": "gpu:910b2:8"}, ("npu", "910b2", 8, None)),
        ({"gres": "gpu:$N"}, (None, None, None, None)),
        ({"gres": "gpu:h100:4", "exclusive": True}, ("cuda", "h100", None, None)),
        ({"gres": "none", "nodes": "2-4"}, (None, None, None, None)),
        ({"gpus-per-node": "h200:8", "nodes": "2-2"}, ("cuda", "h200", 8, 2)),
        ({"gpus": "8", "nodes": "2"}, (None, None, 4, 2)),
        ({"gpus-per-task": "2", "ntasks-per-node": "2"}, (None, None, 4, None)),
        ({"gpus-per-task": "1", "ntasks": "8", "nodes": "2"}, (None, None, 4, 2)),
    ],
)
def test_options_state_the_device_the_count_and_the_nodes(options, expected):
    found = allocation_of(options)
    assert (found.platform, found.device, found.per_node, found.nodes) == expected
