"""A server has its port to itself, and finishes its requests when it is stopped."""

import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from command_line import LAUNCH, until
from helpers import dry

from launcher.facts.ports import free_port, port_problem
from launcher.facts.sockets import claim_port
from launcher.schedulers.process.grace import head_start, stop_grace
from launcher.schedulers.process.presence import BEAT_SECONDS

LLM = ("model=smollm2", "platform=cpu")
DRAIN = "+engine.args.shutdown-timeout=600"


def logs(cli):
    return "".join(path.read_text() for path in cli.folder.glob("runs/*/log.txt"))


def ask_slowly(cli, port, threads):
    request = {"messages": [{"content": "slowly"}]}
    reply = threads.submit(
        httpx.post, f"http://127.0.0.1:{port}/v1/chat/completions", json=request, timeout=60
    )
    until(lambda: "asked /v1/chat" in logs(cli))
    return reply


def test_a_port_that_is_bound_but_not_listening_is_busy():
    with socket.socket() as loading:
        loading.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        loading.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        loading.bind(("127.0.0.1", 0))
        assert port_problem(*loading.getsockname())


def test_a_port_is_free_as_soon_as_its_server_has_stopped():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address):
            server.accept()[0].close()  # the side that closes first keeps the connection for a minute
    with claim_port(*address):
        assert port_problem(*address)
    assert not port_problem(*address)


def test_a_loading_launch_keeps_its_port_and_believes_no_other_listener(cli, stand_in):
    words = (*LLM, stand_in, f"serve.port={(port := free_port())}", "--prompt", "a")
    first = cli.start(*words, "+env.FAULT=never-ready")
    cli.wait_for("loading weights")
    assert cli.runs(*words, status=3)[0]["findings"][0]["code"] == "port-busy"
    with socket.create_server(("127.0.0.1", port), reuse_port=True):
        assert first.wait(60) == 1
    assert "another program" in cli.record()["error"] and not cli.record()["outputs"]


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_a_request_in_flight_is_answered(cli, stand_in, blow):
    launcher = cli.start(*LLM, stand_in, DRAIN, f"serve.port={(port := free_port())}")
    cli.wait_for("curl")
    with ThreadPoolExecutor() as threads:
        reply = ask_slowly(cli, port, threads)
        launcher.send_signal(blow)
        assert reply.result().status_code == 200
    until(lambda: not cli.engine_processes())


def test_a_second_ctrl_c_ends_the_drain(cli, stand_in):
    launcher = cli.start(
        *LLM, stand_in, DRAIN, f"serve.port={free_port()}", "+env.FAULT=hang", "timeouts.stop=1"
    )
    until(lambda: "asked" in logs(cli))
    launcher.send_signal(signal.SIGINT)
    cli.wait_for("Ctrl-C again")
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(120) == 130 and not cli.engine_processes()


@pytest.mark.parametrize("stopped", [0, 1])
def test_every_node_stays_until_the_head_has_drained(cli, stand_in, stopped):
    words = (*LLM, stand_in, DRAIN, "platform.nodes=2", "parallel.pp=2", "cluster.head=127.0.0.1")
    words += (f"cluster.port={free_port()}", f"serve.port={(port := free_port())}")
    nodes = {1: cli.start(*words, "cluster.rank=1")}
    cli.wait_for("loading weights")
    nodes[0] = cli.start(*words, "cluster.rank=0")
    cli.wait_for("curl")
    time.sleep(3 * BEAT_SECONDS)  # the stand-in is ready before the nodes have heard each other
    with ThreadPoolExecutor() as threads:
        reply = ask_slowly(cli, port, threads)
        nodes[stopped].terminate()
        assert reply.result().status_code == 200
    assert (nodes[stopped].wait(120), nodes[1 - stopped].wait(120)) == (143, 1)
    times = dict(re.findall(r"(drained|stopped) at (\S+)", logs(cli)))
    assert float(times["drained"]) < float(times["stopped"])


def test_the_grace_leaves_room_for_the_whole_drain():
    assert stop_grace(dry(LLM).launch) == 10
    assert head_start(stop_grace(dry([*LLM, DRAIN, "timeouts.stop=1"]).launch)) > 600


@pytest.mark.parametrize("redirect", ["2>&1 | true", "--json 2>&1 | true", "--json <&- >&- 2>&-"])
def test_a_closed_screen_ends_nothing(cli, stand_in, redirect):
    script = f'set -o pipefail; "$@" {redirect}'
    words = [LAUNCH, *LLM, stand_in, "--prompt", "a"]
    subprocess.run(["bash", "-c", script, "bash", *words], cwd=cli.folder, check=True)
    assert cli.record()["status"] == "succeeded"
