"""Routed engines, images and services on a real Slurm cluster. Pyxis and Apptainer are made up."""

import json
import os
import re
import socket
import threading
from pathlib import Path

import httpx
import pytest
from command_line import until
from engines.loopback_cluster import slurm_cluster

from launcher.core.log_file import MOST_BYTES
from launcher.facts.ports import free_port
from launcher.facts.slurm_runtime import apptainer_program
from launcher.schedulers.dispatch import handle_in

SERVER = ("model=smollm2", "platform=cpu", "scheduler=slurm")
PAIR = ("roles.prefill.replicas=1", "roles.decode.replicas=2", "platform.nodes=2")
KEY = "a-key-that-must-not-be-seen"
# The stand-in, kept to loopback. It says what it was given.
ENGINE = """#!/bin/sh
[ "$1" = -c ] ||
  echo "npus=$ASCEND_RT_VISIBLE_DEVICES leak=$LEAK key=$HF_TOKEN side=$VLLM_NIXL_SIDE_CHANNEL_PORT."
for word; do shift; [ "$word" = 0.0.0.0 ] && word=127.0.0.1; set -- "$@" "$word"; done
exec {python} "$@"
"""
# The real srun, without the options that Pyxis would add to it.
SRUN = """#!/bin/sh
[ "$1" = --help ] && exec echo --container-image
echo "$@" >>"$0.words"
for word; do shift; case $word in --container-*|--no-container-*) ;; *) set -- "$@" "$word";; esac; done
exec {srun} "$@"
"""
APPTAINER = """#!/bin/sh
echo "$@" >>"$0.words"
[ "$1 $2" = "exec --cleanenv" ] || exit 255
shift; while [ "${1#-}" != "$1" ]; do shift; done; shift
exec env -i "$@"
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster, cli, tmp_path):
    cli.env |= {
        "SLURM_CONF": cluster.env["SLURM_CONF"],
        "PATH": f"{tmp_path}{os.pathsep}{cluster.env['PATH']}",
    }
    cli.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    yield cluster
    if jobs := cluster.jobs():
        cluster("scancel", *jobs)
    until(lambda: not cluster.jobs())


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def engine(stand_in, tmp_path):
    return f"engine.python={program(tmp_path / 'engine', ENGINE.format(python=stand_in.partition('=')[2]))}"


def listed(cli, state):
    return until(lambda: [run for run in cli.runs("ps") if run["state"].startswith(state)])


def ask(run, prompt, url=None):
    key = Path(run["dir"], "api-key").read_text().strip()
    where, headers = f"{url or run['url']}/v1/completions", {"Authorization": f"Bearer {key}"}
    return httpx.post(where, json={"prompt": prompt}, headers=headers, trust_env=False, timeout=60)


def log_of(run):
    return Path(run["dir"], "log.txt").read_text()


def test_a_pair_on_two_nodes_drains_on_stop_beside_another_job(slurm, cli, engine):
    words = (*SERVER, engine, *PAIR, "+engine.args.shutdown-timeout=30")
    (other,) = cli.runs(*words, "slurm.detach=true", "serve.name=other")
    (run,) = cli.runs(*words, "--detach", "serve.name=pair")
    assert [server["role"] for server in run["servers"]] == ["prefill", "decode", "decode"]
    assert all(ask(run, "cats", server["url"]).status_code == 200 for server in run["servers"])
    assert {"node 0", "node 1"} == set(re.findall(r"\[\w+ \d (node \d)\]", log_of(run)))
    until(lambda: len(listed(cli, "ready")) == 2)
    ours, theirs = (set(re.findall(r'(?:side=|"port": )(\d+)', log_of(one))) for one in (run, other))
    assert len(ours) == len(theirs) == 7 and not ours & theirs
    cli("stop", "pair", "other")
    assert log_of(run).count("drained") == log_of(other).count("drained") == 3
    assert not slurm.jobs() and not cli.engine_processes() and not cli.runs("ps")


def test_replicas_share_the_granted_npus_and_one_ones_death_ends_the_job(slurm, cli, engine):
    slurm("sbatch", "--gres=npu:3", "--nodelist=n1", "--output=/dev/null", "--wrap=sleep 900")
    (stranger,) = until(lambda: slurm("squeue", "-h", "-t", "running", "-o", "%i").split())
    words = ("model=smollm2", "platform=npu", "scheduler=slurm", "+slurm.options.nodelist=n1", "parallel=dp2")
    launcher = cli.start(*words, engine, "serve.replicas=2")
    (run,) = listed(cli, "ready")
    given = dict(re.findall(r"\[(server \d|router)\] npus=(\S*)", log_of(run)))
    assert (given["server 0"], given["server 1"]) == ("3,4", "5,6")
    cli.process_named("stand_in/server.py").kill()
    assert launcher.wait(240) == 1 and re.search(r"server \d \(exit status 137\) died", cli.said())
    assert slurm.jobs() == [stranger]


def test_a_block_that_the_user_chose_is_never_moved(slurm, cli, engine):
    with socket.create_server(("127.0.0.1", port := free_port())):
        (run,) = cli.runs(*SERVER, engine, *PAIR, f"router.first_port={port}", status=1)
    assert f"port {port} is taken on node" in run["error"] and "npus=" not in log_of(run)


@pytest.mark.parametrize(
    ("runtime", "image"), [("srun", "quay.io#a/b:1"), ("apptainer", "docker://quay.io/a/b:1")]
)
def test_engines_in_an_image_get_their_keys_and_nothing_else(slurm, cli, engine, tmp_path, runtime, image):
    text = SRUN.format(srun=slurm("which", "srun")) if runtime == "srun" else APPTAINER
    words = program(tmp_path / runtime, text).with_suffix(".words")
    cli.env |= {"LEAK": "yes", "HF_TOKEN": KEY}
    given = (engine, "engine.image=quay.io/a/b:1", "serve.replicas=2", "platform.nodes=2", "workload=bench")
    (run,) = cli.runs(*SERVER, *given, f"container.mounts=[{tmp_path}:/data:ro]")
    assert run["metrics"]["failed_requests"] == 0 and log_of(run).count(" leak= key=<hidden> ") == 3
    starts = [line for line in words.read_text().splitlines() if image in line and "launch-guardian" in line]
    assert len(starts) == 4 and all(run["dir"] in line and "/data" in line for line in starts)
    key = Path(run["dir"], "api-key").read_text().strip()
    assert not re.search(f"{KEY}|{key}|@", words.read_text())
    assert not slurm.jobs() and not cli.engine_processes()


@pytest.mark.skipif(bool(apptainer_program()), reason="this machine has Apptainer")
def test_a_cluster_without_a_runtime_says_so(slurm, cli, engine):
    words = (*SERVER, engine, "engine.image=vllm/vllm-openai:v0.30.0")
    assert "has neither" in cli(*words, status=3).stdout
    assert "has no Pyxis" in cli(*words, "container.runtime=pyxis", status=3).stdout
    assert "has no apptainer" in cli.runs(*words, "container.runtime=apptainer", status=1)[0]["error"]


def test_a_job_without_a_launcher_is_listed_read_and_drained(slurm, cli, engine, tmp_path):
    words = (*SERVER, engine, "slurm.detach=true", "+engine.args.shutdown-timeout=30")
    cli(*words, "serve.name=queued", "slurm.partition=closed")
    (run,) = cli.runs(*words, "serve.name=chat", "+env.FAULT=never-ready")
    until(lambda: any("PartitionDown" in one["state"] for one in listed(cli, "waiting")))
    until(lambda: listed(cli, "loading")[0]["url"])
    Path(run["dir"], "fault").write_text("")
    (run,) = listed(cli, "ready")
    with (log := Path(run["dir"], "log.txt")).open("ab") as file:
        file.write(b"x" * MOST_BYTES)
    until(lambda: log.stat().st_size < MOST_BYTES)
    follower, answers = cli.start("logs", "-f", "chat"), []
    (asking := threading.Thread(target=lambda: answers.append(ask(run, "slowly").status_code))).start()
    until(lambda: "asked" in log_of(run))
    cli("stop", "chat", "queued")
    asking.join()
    assert answers == [200] and follower.wait(240) == 0 and "drained" in cli.said()
    assert not slurm.jobs() and not cli.runs("ps")


def test_stop_leaves_another_job_with_the_id_alone(slurm, cli, engine, tmp_path):
    stranger = slurm("sbatch", "--parsable", "--partition=closed", "--output=/dev/null", "--wrap=true")
    (run,) = cli.runs(*SERVER, engine, "slurm.detach=true", "slurm.partition=closed")
    file, handle = Path(run["dir"], "handle.json"), handle_in(Path(run["dir"]))
    file.write_text(json.dumps({"scheduler": "slurm", "id": handle.id, "host": "another"}))
    assert "on the cluster another" in cli("stop", run["dir"], status=1).stderr
    file.write_text(json.dumps({"scheduler": "slurm", "id": stranger, "host": handle.host}))
    cli("stop", run["dir"])
    assert sorted(slurm.jobs()) == sorted([stranger, handle.id])


def test_a_crashed_server_is_submitted_again(slurm, cli, engine):
    (run,) = cli.runs(*SERVER, engine, "--detach", "serve.name=chat", "serve.restarts=1")
    (first,) = slurm.jobs()
    cli.process_named("stand_in/server.py").kill()
    (run,) = until(lambda: [one for one in listed(cli, "ready") if one["metrics"].get("restarts")])
    assert ask(run, "cats").status_code == 200 and slurm.jobs() == [handle_in(Path(run["dir"])).id] != [first]
    cli("stop", "chat")
    assert not slurm.jobs() and not cli.engine_processes()
