"""--detach, ps, logs and stop, with the stand-in server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import httpx
import pytest
from command_line import LAUNCH, until

from launcher import api
from launcher.backends import REGISTERED
from launcher.facts.ports import free_port
from launcher.runs.records import read_run

OWN_BACKEND = """
from dataclasses import replace
from launcher.backends.vllm import BACKEND
from launcher.core.recipe import Route

route = Route("own", ("cpu",), axes=(), evidence="run in the tests", serves=True)
OWN = replace(BACKEND, name="own", rule_modules=(), routes={"language": route})
"""


@pytest.fixture
def server(stand_in):
    return lambda: (
        "model=smollm2",
        "platform=cpu",
        stand_in,
        "timeouts.stop=0.5",
        f"serve.port={free_port()}",
    )


@pytest.fixture
def ps(cli, monkeypatch):
    """In this process, which is quicker than the command."""
    monkeypatch.setenv("XDG_STATE_HOME", cli.env["XDG_STATE_HOME"])
    return lambda: {run["name"]: run["state"] for run in api.ps()}


def answers(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.post(
        f"{url}/v1/completions", json={"prompt": "a"}, headers=headers, trust_env=False
    ).is_success


def test_a_detached_server_is_listed_and_stops(cli, server, ps):
    key = "a-made-up-key-123"
    done = cli(*server(), f"+env.VLLM_API_KEY={key}", "--detach", "--json")
    (run,) = json.loads(done.stdout)["runs"]
    assert (run["status"], run["name"]) == ("running", "smollm2")
    assert run["servers"] == [{"role": "server", "url": run["url"]}]
    assert all(
        text in done.stderr for text in ("loading weights", f"curl {run['url']}", "launch stop smollm2")
    )
    assert "Ctrl-C" not in done.stderr

    (supervisor,) = cli.supervisors()
    supervisor.send_signal(signal.SIGHUP)
    assert os.getsid(supervisor.pid) != os.getsid(0)
    files = [path for top in (cli.folder, Path(cli.state.name)) for path in top.rglob("*") if path.is_file()]
    assert not any(key in text for text in [*supervisor.cmdline(), *(path.read_text() for path in files)])

    listed = subprocess.check_output([LAUNCH, "ps"], cwd="/", env=cli.env, text=True).splitlines()[1].split()
    assert listed[:5] == ["smollm2", "smollm2", "single", "cpu", run["url"]] and listed[-1] == "ready"
    (entry,), (record,) = cli.runs("ps"), cli.runs("runs")
    assert entry.keys() > record.keys() and entry["dir"] == run["dir"] and record["status"] == "running"
    assert answers(run["url"], key) and not answers(run["url"])

    assert "stopped smollm2" in cli("stop", "smollm2").stdout
    assert not cli.engine_processes() and not cli.supervisors() and not ps()
    assert cli.record()["status"] == "interrupted"
    assert cli("stop", "smollm2", run["dir"]).stdout.count("had already ended") == 2
    assert "asked /v1/completions" in cli("logs", "-f", "smollm2").stdout
    assert "neither a run's name nor a run folder" in cli("stop", "smollm3", status=2).stderr


def test_a_failed_start_is_reported_as_in_the_foreground_and_not_retried(cli, server, ps):
    words = (*server(), "+env.FAULT=gibberish", "serve.restarts=3")
    (foreground,), (detached,) = cli.runs(*words, status=1), cli.runs(*words, "--detach", status=1)
    assert detached.keys() == foreground.keys() and "crashes" not in detached
    assert all(detached[field] == foreground[field] for field in ("status", "error", "diagnosis", "nets"))
    assert not cli.engine_processes() and not ps()


@pytest.mark.parametrize(
    ("victim", "blow", "status"), [(0, "SIGINT", 130), (0, "SIGKILL", -9), (1, "SIGKILL", 1)]
)
def test_a_signal_before_it_is_ready_leaves_nothing(cli, server, ps, victim, blow, status):
    launcher = cli.start(*server(), "+env.FAULT=never-ready", "--detach")
    cli.wait_for("loading weights")
    assert ps() == {"smollm2": "loading"}
    [launcher, *cli.supervisors()][victim].send_signal(signal.Signals[blow])
    assert launcher.wait() == status
    until(lambda: not cli.supervisors() and not cli.engine_processes(), 30)
    assert cli.record()["status"] == ("failed" if victim else "interrupted") and not ps()


@pytest.mark.parametrize(
    ("words", "options", "hint"),
    [
        ("model=smollm2 platform=cpu workload=bench", {}, "workload=bench ends by itself"),
        ("model=smollm2 platform=cpu", {"rehearse": True}, "a rehearsal ends by itself"),
        ("model=smollm2 platform=cuda scheduler=kubernetes", {}, "kubernetes.apply=true"),
        ("model=smollm2 platform=cuda scheduler=slurm slurm.detach=true", {}, "slurm.detach"),
        ("model=deepseek-r1 platform=cuda platform.nodes=2 parallel.pp=2", {}, "cluster.rank"),
    ],
)
def test_only_a_server_that_is_followed_detaches(words, options, hint):
    with pytest.raises(api.UsageError, match=hint):
        api.plan(*words.split(), detach=True, **options)


def test_one_of_two_launches_at_once_gets_the_name(cli, server, ps):
    """From threads of a program, each past its verdict before either starts."""
    both_judged = threading.Barrier(2)

    class Together(api.Observer):
        def run_started(self, run):
            both_judged.wait(60)

    def start(words):
        return api.run(
            *words, "serve.name=chat", detach=True, output=cli.folder / "runs", observer=Together()
        )

    with ThreadPoolExecutor() as threads:
        loser, winner = sorted(threads.map(start, [server(), server()]), key=lambda run: run.status)
    assert (loser.status, loser.verdict, winner.status) == ("refused", "reject", "running")
    later = api.run(*server(), "serve.name=chat", detach=True, output=cli.folder / "runs")
    for finding in (loser.findings[0], later.findings[0]):
        assert finding.code == "name-taken" and winner.dir in finding.message
    assert later.findings[0].overrides == ("serve.name=chat-2",)
    assert ps() == {"chat": "ready"} and api.stop("chat")


def test_several_models_are_each_a_service(cli, stand_in, ps):
    ports = f"serve.port={free_port()},{free_port()}"
    words = ("-m", "model=smollm2", "platform=cpu", stand_in, "--detach")
    runs = {run["name"]: run for run in cli.runs(*words, ports)}
    assert ps() == {"smollm2": "ready", "smollm2-2": "ready"}
    api.stop("smollm2")
    assert ps() == {"smollm2-2": "ready"} and answers(runs["smollm2-2"]["url"])

    assert "Nothing was started" in cli(*words, "parallel.tp=1,2", status=3).stderr
    assert len(list(cli.folder.glob("runs/*"))) == 2
    done = cli(*words, "+env.FAULT=none,gibberish", status=1)
    assert "Only 1 of 2 servers came up" in done.stderr and len(ps()) == 2


def test_stop_ends_a_foreground_run_even_when_it_is_suspended(cli, server, ps):
    launcher = cli.start(*server(), "serve.restarts=5", "--output=runs/elsewhere")
    cli.wait_for("launch stop smollm2")
    launcher.send_signal(signal.SIGSTOP)
    assert api.stop("smollm2") and launcher.wait() == 143
    assert not cli.engine_processes() and "crash" not in cli.said()


def test_stop_ends_one_run_of_a_program_and_sends_it_no_signal(cli, server, ps):
    stop, output = api.StopRequest(), cli.folder / "runs"
    with ThreadPoolExecutor() as threads:
        try:
            first, _ = (
                threads.submit(api.run, *server(), f"serve.name={name}", stop=stop, output=output)
                for name in "ab"
            )
            until(lambda: ps() == {"a": "ready", "b": "ready"})
            cli("stop", "a")
            assert first.result().status == "interrupted" and ps() == {"b": "ready"}
        finally:
            stop.set()


def test_stop_spares_a_process_that_reuses_an_id(cli, server, ps):
    (run,) = cli.runs(*server(), "--detach")
    (supervisor,) = cli.supervisors()
    supervisor.kill()
    until(lambda: not cli.supervisors() and not cli.engine_processes())
    cli.started.append(other := subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]))
    folder = Path(run["dir"])
    for path in (folder / "service.json", *Path(cli.state.name).rglob("*.json")):
        path.write_text(path.read_text().replace(f'"pid":{supervisor.pid},', f'"pid":{other.pid},'))
    handle = json.loads((folder / "handle.json").read_text())
    (folder / "handle.json").write_text(json.dumps(handle | {"id": str(other.pid)}))
    assert f'"pid":{other.pid},' in (folder / "service.json").read_text()
    assert not api.stop("smollm2") and not api.stop(folder)
    assert other.poll() is None and cli.record()["status"] == "interrupted" and not ps()


def test_a_run_folder_may_be_moved_or_deleted(cli, server, ps):
    (first,), (second,) = (cli.runs(*server(), f"serve.name={name}", "--detach") for name in "ab")
    moved = Path(first["dir"]).rename(cli.folder / "runs/moved")
    shutil.rmtree(second["dir"])
    until(lambda: api.ps()[0]["dir"] == str(moved))
    assert b"listening" in b"".join(api.logs("a")) and answers(second["url"])
    with pytest.raises(api.UsageError, match="moved or deleted"):
        list(api.logs("b"))
    assert cli("stop", moved, "b").stdout.count("stopped") == 2
    assert not cli.supervisors() and not ps() and cli.record()["status"] == "interrupted"


def test_a_home_that_cannot_be_written_fails_no_launch(cli, server):
    (blocked := cli.folder / "a-file").touch()
    cli.env |= {"XDG_STATE_HOME": str(blocked), "TMPDIR": str(cli.folder)}
    cli(*server(), "--detach")
    assert [run["name"] for run in cli.runs("ps")] == ["smollm2"]

    (spare,) = cli.folder.glob("launch-services-*")
    spare.chmod(0o777)  # others could plant entries there
    done = cli(*server(), "serve.name=unlisted", "--detach", "--json")
    assert "will not list this run" in done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    assert f"launch stop {run['dir']}" in done.stderr and "stopped" in cli("stop", run["dir"]).stdout


def test_another_machine_s_run_is_shown_and_left_alone(cli, server, ps):
    (run,) = cli.runs(*server(), "serve.name=chat", "--detach")
    (path,) = Path(cli.state.name).rglob("chat.json")
    entry = json.loads(path.read_text())
    (theirs := path.parent.with_name("other") / path.name).parent.mkdir()
    theirs.write_text(
        json.dumps(entry | {"host": "other", "since": 1.0, "owner": entry["owner"] | {"boot": "another"}})
    )
    path.write_text("{")  # damaged, which frees the name here
    assert [one["host"] for one in api.ps()] == ["other"]
    with pytest.raises(api.RunError, match="started on other"):
        api.stop("chat")
    assert api.run(*server(), "serve.name=chat", detach=True, output=cli.folder / "runs").status == "running"
    api.stop(run["dir"])
    assert len(api.ps()) == 1 and theirs.exists()


def test_a_registered_backend_detaches_if_a_module_holds_it(cli, server, ps, monkeypatch):
    (cli.folder / "own_backend.py").write_text(OWN_BACKEND)
    monkeypatch.syspath_prepend(cli.folder)
    own = import_module("own_backend").OWN
    monkeypatch.setitem(REGISTERED, "own", own)
    run = api.run(*server(), "backend=own", detach=True, output=cli.folder / "runs")
    assert run.launch.backend is own and answers(run.url) and api.stop(run.name)
    del sys.modules["own_backend"]
    with pytest.raises(api.UsageError, match="cannot import the backend own"):
        api.plan(*server(), "backend=own", detach=True)


def test_a_job_that_nobody_follows_is_listed_until_it_leaves_the_queue(cli, stand_in, ps, tool):
    (queue := cli.folder / "queue").write_text("PENDING Resources\n")
    tool("sbatch", "7\n")
    tool("srun", "")
    tool("scontrol", "")
    tool("sinfo", "")
    tool("squeue", "", before=f"cat {queue}")
    tool("scancel", "", before=f"echo CANCELLED > {queue}")
    words = (
        "model=smollm2",
        "platform=cpu",
        stand_in,
        "scheduler=slurm",
        "slurm.detach=true",
        "serve.name=job",
    )
    first, second = (api.run(*words, output=cli.folder / "runs") for _ in range(2))
    assert (first.status, second.status) == ("planned", "refused")
    assert ps() == {"job": "waiting: Slurm job 7 is pending (Resources)"}
    assert api.stop("job") and "CANCELLED" in queue.read_text() and not ps()

    # As the last release wrote it.
    record = json.loads((first.folder / "run.json").read_text())
    old = {key: value for key, value in record.items() if key not in ("url", "servers", "name", "layout")}
    (first.folder / "run.json").write_text(json.dumps(old))
    (first.folder / "service.json").unlink()
    queue.write_text("RUNNING\n")
    assert api.stop(first.folder) and "CANCELLED" in queue.read_text()
    assert {"status": "interrupted", "url": None, "servers": []}.items() < read_run(first.folder).items()


def test_stopping_a_sweep_starts_no_further_point(cli, stand_in, ps):
    words = ("model=smollm2", "platform=cpu", stand_in, "+env.FAULT=never-ready", "--prompt", "a")
    launcher = cli.start("-m", *words, "engine.max_model_len=512,1024")
    cli.wait_for("loading weights")
    assert ps() == {"smollm2-point0": "loading"}
    (sweep,) = cli.folder.glob("runs/*")
    assert api.stop(sweep) and launcher.wait() == 143
    assert not (sweep / "0001").exists() and not cli.engine_processes()
