"""scheduler=ssh through a real OpenSSH client and server. All but the last test use the stand-in engines."""

import json
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy
import pytest
from command_line import CommandLine, until
from engines.loopback_podman import loopback_podman
from engines.loopback_ssh import ssh_hosts
from PIL import Image
from stand_in_python import stand_in_python

from launcher import api
from launcher.facts.ports import free_port
from launcher.schedulers.ssh import places

SERVER = ("model=smollm2", "platform=cpu", "serve.canary=false")
CARDS = "for n in 0 1 2; do echo $n, GPU-{}$n, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0; done"


@pytest.fixture(scope="module")
def sshd():
    with ssh_hosts() as hosts:
        yield hosts


@pytest.fixture
def hosts(sshd):
    sshd.reset()
    yield sshd
    until(lambda: not (sshd.processes() or sshd.clients() or sshd.temporary_files()), 60)


def log_of(cli):
    return "".join(path.read_text() for path in cli.folder.glob("runs/*/log.txt"))


def errors_of(run):
    return {one["code"]: one for one in run["findings"] if one["severity"] == "error"}


def engine_on(hosts, name):
    (engine,) = (one for one in hosts.processes(name) if "server.py" in " ".join(one.cmdline()))
    return engine


def serving(cli, *words):
    launcher = cli.start(*words, f"serve.port={free_port()}")
    cli.wait_for("curl")
    return launcher


def test_a_server_on_two_hosts_has_a_key_and_labelled_logs(hosts, cli, stand_in):
    hosts.profile("one", "echo Welcome; printf 'no line end'; echo Beware >&2")
    (hosts.home("two") / "json.py").write_text("raise SystemExit(5)")  # a user's own, where a login starts
    launcher = serving(cli, *SERVER, "parallel.pp=2", stand_in, *hosts.overrides())
    key = next(cli.folder.glob("runs/*/api-key")).read_text().strip()
    head, follower = engine_on(hosts, "one"), engine_on(hosts, "two")
    assert "--headless" in follower.cmdline() and "--headless" not in head.cmdline()
    assert not any("@" in word for word in follower.cmdline())
    assert follower.environ()["GLOO_SOCKET_IFNAME"] == "lo" and head.environ()["VLLM_API_KEY"] == key
    assert Path(follower.cwd()).is_relative_to(hosts.home("two"))
    assert not any(key in " ".join(one.cmdline()) for one in (*hosts.processes(), *hosts.clients()))
    assert httpx.get(f"{cli.record()['url']}/health").status_code == 200
    assert "[node 0] " in log_of(cli) and "[node 1] " in log_of(cli)
    launcher.send_signal(signal.SIGINT)
    launcher.wait()
    assert not hosts.processes()


@pytest.mark.parametrize("victim", ["engine", "launcher", "connection", "claims"])
def test_any_loss_ends_every_node(hosts, cli, stand_in, victim):
    launcher = serving(cli, *SERVER, "parallel.pp=2", stand_in, *hosts.overrides())
    clients = {"launch-agent" in one.cmdline()[-1]: one for one in hosts.clients() if "two" in one.cmdline()}
    targets = {"engine": engine_on(hosts, "two"), "connection": clients[False], "claims": clients[True]}
    targets.get(victim, launcher).kill()
    assert launcher.wait() == (-signal.SIGKILL if victim == "launcher" else 1)
    if victim != "launcher":
        assert cli.record()["status"] == "failed"
        assert "node 1" in cli.said() or "connection to two" in cli.said(), cli.said()


def test_each_refused_login_has_sshs_words_and_a_fix(hosts, cli, stand_in):
    named = hosts.overrides("one", "down", "stranger", "changed", "denied")
    known = (hosts.folder / "known-hosts").read_text()
    (run,) = cli.runs(*SERVER, "parallel.pp=5", stand_in, *named, status=3)
    assert set(errors_of(run)) == {"ssh-unreachable"}
    said = [f"{one['message']} {one['fix']}" for one in run["findings"] if one["severity"] == "error"]
    expected = [
        ("down", "Connection refused", "that it is up"),
        ("stranger", "Host key verification failed", "fingerprint"),
        ("changed", "has changed", "reinstalled"),
        ("denied", "Permission denied", "ssh-add"),
    ]
    assert all(all(word in text for word in words) for text, words in zip(said, expected, strict=True))
    assert (hosts.folder / "known-hosts").read_text() == known and not (cli.folder / "runs").exists()


def test_unlike_releases_and_weights_are_refused_together(hosts, cli, llama):
    python = "/proc/self/cwd/bin/python"
    for name, size in (("one", 10), ("two", 11)):
        stand_in_python(hosts.home(name) / "bin")
        (hosts.home(name) / "model").mkdir()
        (hosts.home(name) / "model/config.json").write_text(json.dumps(llama))
        (hosts.home(name) / "model/model.safetensors").write_bytes(bytes(size))
    next(hosts.home("two").glob("bin/vllm-*/METADATA")).write_text("Name: vllm\nVersion: 0.29.0\n")
    model = ("model=hf", "model.path=/proc/self/cwd/model")  # a login's own home, and nothing here
    words = (*model, "platform=cpu", "parallel.tp=6", f"engine.python={python}", *hosts.overrides())
    errors = errors_of(cli.runs(*words, status=3)[0])
    assert "0.30.0 on one; 0.29.0 on two" in errors["ssh-releases"]["message"]
    assert "10 bytes on one; 11 bytes on two" in errors["ssh-weights"]["message"]
    assert any("32 attention heads" in one["message"] for one in errors.values()), errors


def test_launches_from_two_machines_take_different_devices(hosts, cli, stand_in, tmp_path):
    for name in ("one", "two"):
        hosts.tool(name, "nvidia-smi", CARDS.format(name))
    words = ("model=smollm2", "serve.canary=false", stand_in, *hosts.overrides())
    serving(cli, *words, "parallel.pp=4", "serve.name=first")
    (tmp_path / "elsewhere").mkdir()
    with CommandLine(tmp_path / "elsewhere") as other:
        other.env["XDG_STATE_HOME"] = str(other.folder / "state")
        (refused,) = other.runs(*words, "parallel.pp=4", status=3)
        assert "first" in errors_of(refused)["ssh-devices-busy"]["message"]
        serving(other, *words, "parallel.pp=2")
        engines = [one for one in hosts.processes("two") if "--headless" in one.cmdline()]
        assert {one.environ()["CUDA_VISIBLE_DEVICES"] for one in engines} == {"0,1", "2"}
    cli.started[0].kill()


def test_replicas_on_two_hosts_move_past_a_port_that_is_taken(hosts, cli, stand_in):
    with ExitStack() as squatter:
        with suppress(OSError):  # taken already
            squatter.enter_context(socket.create_server(("127.0.0.1", 8101)))
        (run,) = cli.runs(*SERVER, "serve.replicas=4", "--prompt", "a", stand_in, *hosts.overrides())
    assert len({one["url"] for one in run["servers"]} - {"http://127.0.0.1:8101"}) == 4
    assert "[server 3 node 1] " in log_of(cli)


def test_a_server_that_the_launcher_cannot_reach_gets_a_tunnel(hosts, stand_in, tmp_path, monkeypatch):
    """Everything is in reach on loopback, so the test says that it is not."""
    monkeypatch.setattr(places, "_answers", lambda listener: False)
    forwarded = []

    class Watching(api.Observer):
        def ready(self, run):
            forwarded.extend(one for one in hosts.clients() if "-L" in one.cmdline())

    words = (*SERVER, "workload=bench", stand_in, *hosts.overrides("one"))
    run = api.run(*words, output=tmp_path, observer=Watching())
    assert run.status == "succeeded" and forwarded, run.error
    shut = api.run(*words, "serve.host=127.0.0.2", output=tmp_path)  # the test's sshd forwards only to .1
    assert shut.status == "failed" and "ssh cannot forward it" in shut.error


def test_a_sweep_and_its_rerun_bring_their_pictures_back(hosts, cli, stand_in):
    small = {"_class_name": "FluxTransformer2DModel", "num_attention_heads": 4, "attention_head_dim": 8}
    (cli.folder / "small.json").write_text(json.dumps(small | {"num_layers": 1}))
    words = ("model=flux", "model.config=small.json", "platform=cpu", "parallel=usp4", "image.seed=1,2")
    runs = cli.runs("-m", *words, stand_in, *hosts.overrides())
    (again,) = cli.runs("rerun", runs[1]["dir"])
    colours = [Image.open(Path(run["dir"], "outputs/0000.png")).getpixel((0, 0))[0] for run in (*runs, again)]
    assert colours == [1, 2, 2]


def test_a_batch_takes_its_rows_and_media_along_and_is_finished(hosts, cli, stand_in):
    Image.new("RGB", (16, 16), (9, 9, 9)).save(cli.folder / "in.png")
    (cli.folder / "rows.csv").write_text("prompt,media,name\na,in.png,红 fox\nfails,in.png,\n", "utf-8")
    small = {"_class_name": "FluxTransformer2DModel", "num_attention_heads": 4, "attention_head_dim": 8}
    (cli.folder / "small.json").write_text(json.dumps(small | {"num_layers": 1}))
    words = ("model=flux-kontext", "platform=cpu", "model.config=small.json")
    more = ("+env.FAULT=rows", "--prompt-file=rows.csv", *hosts.overrides("one"))
    (run,) = cli.runs(*words, stand_in, *more, status=1)
    (cli.folder / "in.png").unlink()
    (rows := Path(run["dir"], "rows.jsonl")).write_bytes(rows.read_bytes().replace(b"fails", b"b"))
    (again,) = cli.runs("rerun", run["dir"])
    assert [Path(path).name for path in again["outputs"]] == ["红 fox.png", "0001.png"]
    assert {Image.open(path).getpixel((0, 0)) for path in again["outputs"]} == {(9, 9, 9)}


def test_a_host_with_an_image_needs_no_python(hosts, cli, stand_in):
    with loopback_podman() as podman:
        hosts.profile("one", "\n".join(f"export {name}={value}" for name, value in podman.settings.items()))
        hosts.tool("one", "python3", "exit 127")
        (run,) = cli.runs(*SERVER, "--prompt", "a", *podman.overrides(stand_in), *hosts.overrides("one"))
        assert run["status"] == "succeeded" and not podman.containers()


def test_flux_on_two_hosts_gives_the_one_process_picture(hosts, cli):
    words = (
        "model=flux",
        "platform=cpu",
        "--rehearse",
        "--prompt",
        "a fox",
        f"engine.python={sys.executable}",
    )
    (alone,), (split,) = cli.runs(*words), cli.runs(*words, "parallel=usp4", *hosts.overrides())
    one, four = (
        numpy.asarray(Image.open(Path(run["dir"], "outputs/0000.png")), int) for run in (alone, split)
    )
    assert one.std() > 1 and abs(one - four).max() <= 1
