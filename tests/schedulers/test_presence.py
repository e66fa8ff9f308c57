import socket
from contextlib import closing

import pytest
from command_line import until

from launcher.facts.ports import free_port
from launcher.schedulers.process import presence
from launcher.schedulers.process.presence import Presence


@pytest.fixture
def head(monkeypatch):
    monkeypatch.setattr(presence, "BEAT_SECONDS", 0.01)
    with closing(Presence(0, ("127.0.0.1", free_port()))) as node:
        yield node


def test_a_node_that_leaves_is_missed_at_once_on_either_side(head):
    with closing(Presence(1, head.socket.getsockname())) as one:
        with closing(Presence(2, head.socket.getsockname())) as two:
            until(lambda: len(head.missed) == 2 and one.missed and two.missed)
            assert head.absent(10**6) is None
        assert until(lambda: head.absent(10**6)) == "node 2 has stopped"
        head.close()
        assert until(lambda: one.absent(10**6)) == "node 0 has stopped"


def test_only_a_node_that_was_heard_can_go_silent(head):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        for datagram in (b"", b"\xff" * 99, b"launch x here", b"launch 1 leaving", b"launch 3 here"):
            other.sendto(datagram, head.socket.getsockname())
        assert until(lambda: head.absent(3)).startswith("node 3 has been silent")
