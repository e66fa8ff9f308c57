"""A server is stopped only when it is certainly dead or stuck."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from command_line import until
from helpers import dry
from stand_in_python import STAND_IN

from launcher.core.errors import RunError
from launcher.facts.ports import free_port
from launcher.runs.serving.canary import prove_ready
from launcher.runs.serving.client import Client
from launcher.runs.serving.probes import COMPLETION
from launcher.runs.serving.watchdog import FEWEST_ERRORS, Watchdog
from launcher.schedulers.interface import Place

LLM = "model=smollm2 platform=cpu"
OMNI = "model=qwen3-omni platform=cuda platform.device=H200 platform.devices=2"
PICTURES = "model=qwen-image workload=serve platform=cuda platform.device=H200"


@pytest.fixture
def served(tmp_path):
    @contextmanager
    def serve(overrides=LLM, *flags, **env):
        port, launch = free_port(), dry(f"{overrides} timeouts.request=0.3").launch
        argv = [sys.executable, STAND_IN / "server.py", "--host=127.0.0.1", f"--port={port}", *flags]
        with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | env) as server:
            try:
                client = Client(Place("127.0.0.1", port), "m", launch.spec, None)
                until(client.is_healthy)
                yield client, launch
                assert server.poll() is None
            finally:
                server.kill()

    return serve


def stopped_for(watchdog, rounds=FEWEST_ERRORS + 1):
    """The reason, or None if that many rounds leave it untroubled."""
    try:
        while rounds > 0 or watchdog.troubles:
            watchdog.check()
            rounds -= 1
    except RunError as reason:
        return str(reason)
    return None


@pytest.mark.parametrize("state", ["asleep", "paused", "busy", "scaling", "error-at-1"])
def test_a_healthy_server_stays_up(served, tmp_path, state):
    with served() as (client, _):
        (tmp_path / "fault").write_text(state)
        assert stopped_for(Watchdog(client, COMPLETION), 3) is None


@pytest.mark.parametrize(
    ("state", "reason"),
    [("hang", "hung"), ("frozen", "no answer to /health"), ("dead", "answered 503"), ("errors", "500")],
)
def test_a_dead_or_stuck_server_is_stopped(served, tmp_path, state, reason):
    with served() as (client, _):
        (tmp_path / "fault").write_text(state)
        assert reason in stopped_for(Watchdog(client, COMPLETION))


def test_without_statistics_a_server_is_stuck_only_once_no_one_else_waits(served):
    with served(LLM, "--disable-log-stats", FAULT="hang") as (client, _):
        with socket.create_connection(("127.0.0.1", client.http.base_url.port)):
            assert stopped_for(Watchdog(client, COMPLETION), 3) is None
        assert "hung" in stopped_for(Watchdog(client, COMPLETION))


def test_omni_may_be_asleep_without_saying_so(served):
    with served(f"{OMNI} +engine.args.enable-sleep-mode=true", FAULT="hang") as (client, launch):
        watchdog = Watchdog(client, COMPLETION, launch.server.may_sleep_unseen(launch.spec))
        assert stopped_for(watchdog, 3) is None


@pytest.mark.parametrize(
    "route", ["/v1/embeddings", "/v1/rerank", "/classify", "/pooling", "/v1/audio/transcriptions"]
)
def test_each_kind_of_model_is_asked_in_its_own_way(served, tmp_path, route):
    with served(ROUTE=route) as (client, launch):
        probe = prove_ready(client, launch).probe
        assert probe.route == route and stopped_for(Watchdog(client, probe), 2) is None
        (tmp_path / "fault").write_text("hang")
        assert route in stopped_for(Watchdog(client, probe))


@pytest.mark.parametrize("route", ["/v1/images/edits", "/v1/audio/speech"])
def test_a_costly_request_is_made_only_once(served, tmp_path, route):
    with served(PICTURES, ROUTE=route) as (client, launch):
        probe = prove_ready(client, launch).probe
        (tmp_path / "fault").write_text("hang")
        assert probe.route == route and stopped_for(Watchdog(client, probe), 2) is None


@pytest.mark.parametrize(
    ("env", "proof"),
    [
        ({"FAULT": "error-at-1"}, "known answer"),
        ({"FAULT": "busy"}, "it is busy"),
        ({"ROUTE": "/of/a/plugin"}, "no request that launch knows"),
    ],
)
def test_the_first_request_does_not_stop_a_healthy_server(served, env, proof):
    with served(**env) as (client, launch):
        assert proof in prove_ready(client, launch).text


def test_a_server_that_fails_every_request_is_never_ready(served):
    with served(FAULT="errors") as (client, launch), pytest.raises(RunError, match="500"):
        prove_ready(client, launch)


def test_a_reranker_is_served_and_shown_its_own_route(cli, stand_in):
    port = free_port()
    words = (stand_in, f"serve.port={port}", "+env.ROUTE=/v1/rerank", "timeouts.request=1")
    launcher = cli.start(*LLM.split(), *words)
    cli.wait_for(f"curl http://127.0.0.1:{port}/v1/rerank")
    (log,) = cli.folder.glob("runs/*/log.txt")
    until(lambda: log.read_text().count("asked /v1/rerank") > 2 or launcher.poll() is not None)
    assert launcher.poll() is None


def test_a_quiet_download_is_no_hang(cli, stand_in):
    cli(*LLM.split(), stand_in, "+env.FAULT=download", "timeouts.silence=2.5", "--prompt", "a")
