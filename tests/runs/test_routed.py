"""Engines behind a router, on the stand-ins."""

import re
import signal

import httpx
import pytest
from command_line import until

from launcher import api

SMALL = ("model=smollm2", "platform=cpu")
PAIR = ("roles.prefill.replicas=1", "roles.decode.replicas=2")


def log_of(cli):
    (path,) = cli.folder.glob("runs/*/log.txt")
    return path.read_text()


def test_each_replica_is_proven_and_gets_prompts(cli, stand_in):
    (run,) = cli.runs(*SMALL, stand_in, "serve.replicas=2", "--prompt", "a", "--prompt", "b")
    urls = [run["url"], *(one["url"] for one in run["servers"])]
    assert [one["role"] for one in run["servers"]] == ["server", "server"]
    assert len(set(urls)) == 3 and all(re.fullmatch(r"http://127\.0\.0\.1:\d+", url) for url in urls)
    for replica in (0, 1):
        assert f"[server {replica}] asked /v1/completions" in log_of(cli)
        assert f"[server {replica}] asked /v1/chat/completions" in log_of(cli)


def test_a_pair_is_ready_once_every_decode_engine_has_received_a_cache(cli, stand_in):
    (run,) = cli.runs(*SMALL, stand_in, *PAIR, "--prompt", "a")
    assert [one["role"] for one in run["servers"]] == ["prefill", "decode", "decode"]
    assert "decode received prefill's cache" in run["metrics"]["proof"]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (
            (*PAIR, "+roles.decode.env.FAULT=no-transfer"),
            "no cache from prefill reached decode 0 or decode 1",
        ),
        (("serve.replicas=2", "+env.FAULT=gibberish"), "server 0: GIBBERISH"),
    ],
)
def test_engines_that_only_seem_to_work_fail_the_run(cli, stand_in, words, error):
    (run,) = cli.runs(*SMALL, stand_in, *words, "--prompt", "a", status=1)
    assert error in run["error"]


def test_without_statistics_a_pair_passes_and_says_what_was_not_checked(cli, stand_in):
    (run,) = cli.runs(*SMALL, stand_in, *PAIR, "+engine.args.disable-log-stats=true", "--prompt", "a")
    assert "was not checked" in run["metrics"]["proof"]


@pytest.mark.parametrize(("victim", "named"), [("kv_consumer", "decode"), ("router.py", "router")])
def test_the_death_of_any_part_is_named_and_ends_the_rest(cli, stand_in, victim, named):
    launcher = cli.start(*SMALL, stand_in, *PAIR)
    cli.wait_for("Ctrl-C stops it")
    assert httpx.post(
        cli.record()["url"] + "/v1/completions", json={"prompt": "a"}, trust_env=False
    ).is_success
    cli.process_named(victim).kill()
    assert launcher.wait(60) == 1 and not cli.engine_processes()
    assert re.match(rf"{named}.* \(exit status 137\) died while serving", cli.record()["error"])


def test_a_replica_that_hangs_is_named(cli, stand_in):
    launcher = cli.start(*SMALL, stand_in, "serve.replicas=2", "timeouts.request=1")
    cli.wait_for("Ctrl-C stops it")
    next(cli.folder.glob("runs/*/")).joinpath("fault").write_text("hang")
    assert launcher.wait(60) == 1 and re.match(r"server \d: it hung", cli.record()["error"])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_replica_restarts_alone(cli, stand_in, fault):
    patience = ("timeouts.request=2", "timeouts.stop=1")
    (run,) = cli.runs(*SMALL, stand_in, "serve.replicas=2", "serve.restarts=1", *patience, "--detach")
    first, second = (cli.process_named(f"--port {one['url'].rpartition(':')[2]}") for one in run["servers"])
    second.send_signal(fault)
    until(
        lambda: [(one["state"], one["metrics"].get("restarts")) for one in cli.runs("ps")] == [("ready", 1)]
    )
    assert first.is_running() and not second.is_running()
    assert "[server 0] asked" in log_of(cli) and "server 1" in cli.record()["crashes"][0]["error"]
    cli("stop", run["dir"])
    assert not cli.engine_processes()


def test_a_dry_run_gives_the_planned_addresses():
    here = api.plan(*SMALL, *PAIR, "serve.port=9000", "router.first_port=9100")
    assert here.url == "http://127.0.0.1:9000"
    assert here.servers[1] == {"role": "decode", "url": "http://127.0.0.1:9102"}
    there = api.plan(*SMALL, "serve.replicas=2", "platform.nodes=2", "scheduler=slurm")
    assert there.servers[1] == {"role": "server", "url": "http://@NODE1@:8102"}
