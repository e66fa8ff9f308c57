"""A sample of benchmarks/kills.py: one kill of each kind of victim."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
from kills_parts.rig import rig
from kills_parts.trial import Kill, faults_of

SAMPLE = [
    Kill("engine", "local", "pictures", 0.5, 0),
    Kill("guardian", "local", "pictures", 0.7, 0),
    Kill("launcher", "ssh+podman", "pictures", 0.8, 0),
    Kill("container", "ssh+podman", "pictures", 0.7, 1),
    Kill("connection", "ssh+podman", "pictures", 0.75, 3),
]


@pytest.fixture(scope="module")
def machines():
    with rig() as made:
        yield made


@pytest.mark.parametrize("kill", SAMPLE, ids=str)
def test_a_kill_leaves_nothing_and_no_false_success(machines, kill):
    assert faults_of(kill, machines)[1] == []
