"""One suite over every scheduler."""

import subprocess
import sys
from pathlib import Path

import pytest
from command_line import until
from engines.loopback_cluster import slurm_cluster
from engines.loopback_ssh import ssh_hosts
from msgspec.structs import replace

from launcher import api
from launcher.core.errors import RunError
from launcher.schedulers.dispatch import handle_in, scheduler_named, submit
from launcher.schedulers.interface import Handle

SLURM = pytest.param("slurm", marks=pytest.mark.engines)
SSH = pytest.param("ssh", marks=pytest.mark.engines)
every_scheduler = pytest.mark.parametrize("name", ["local", SSH, SLURM, "kubernetes"])
those_that_start_jobs = pytest.mark.parametrize("name", ["local", SSH, SLURM])
KEY = "a-key-that-must-not-be-seen"
FROM_ANOTHER_PROCESS = """
import sys
from pathlib import Path
from launcher.schedulers.dispatch import handle_in, scheduler_named
folder = Path(sys.argv[2])
handle = handle_in(folder)
print(getattr(scheduler_named(handle.scheduler), sys.argv[1])(handle, folder))
"""


@pytest.fixture(scope="module")
def slurm():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def hosts():
    with ssh_hosts() as started:
        yield started


@pytest.fixture
def words(name, toy, request, monkeypatch):
    if name == "ssh":
        return (*toy, *request.getfixturevalue("hosts").overrides("one"), f"engine.python={sys.executable}")
    if name == "slurm":
        monkeypatch.setenv("SLURM_CONF", request.getfixturevalue("slurm").env["SLURM_CONF"])
    return (*toy, f"scheduler={name}")


@pytest.fixture
def submitted(words, tmp_path):
    jobs = []

    def start(*overrides):
        run = api.plan(*words, *overrides, prompts=["a fox"])
        for file, text in run.plan.files.items():
            (tmp_path / file).write_text(text, encoding="utf-8")
        submission = submit(run.launch, run.plan, tmp_path)
        jobs.append(submission.job)
        return submission

    yield start
    for job in filter(None, jobs):
        job.stop()


def elsewhere(action, folder):
    argv = [sys.executable, "-c", FROM_ANOTHER_PROCESS, action, folder]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()


@every_scheduler
def test_a_plan_keeps_the_backends_command_and_files_and_writes_nothing(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = api.plan(*words, "+engine.args.shade=7").plan
    assert plan.processes[0].argv[1:] == ("toy.py", "--shade", "7") and "toy.py" in plan.files
    assert plan == api.plan(*words, "+engine.args.shade=7").plan
    assert not list(tmp_path.iterdir())


@every_scheduler
def test_the_folder_stores_the_handle_and_no_key(name, submitted, tmp_path):
    handle, job, notice = submitted(f"+env.HF_TOKEN={KEY}")
    assert handle_in(tmp_path) == handle and handle.scheduler == name
    if job:
        until(lambda: job.poll() is not None)
    assert job or notice
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@those_that_start_jobs
@pytest.mark.parametrize(("seconds", "succeeds"), [("0", True), ("soon", False)])
def test_a_job_gives_its_exit_status_and_its_log(submitted, tmp_path, seconds, succeeds):
    job = submitted(f"+env.TOY_SECONDS={seconds}").job
    until(lambda: job.poll() is not None)
    job.stop()
    assert (job.poll() == 0) is succeeds is (tmp_path / "outputs/0000.png").is_file()
    assert "generating" in (tmp_path / "log.txt").read_text()
    assert elsewhere("state", tmp_path) in ("unknown", "succeeded" if succeeds else "failed")


@those_that_start_jobs
def test_another_process_sees_and_stops_a_job_by_its_handle(submitted, tmp_path):
    job, log = submitted("+env.TOY_SECONDS=900").job, tmp_path / "log.txt"
    until(lambda: log.exists() and "generating" in log.read_text())
    assert elsewhere("state", tmp_path) == "running"
    elsewhere("stop", tmp_path)
    assert elsewhere("state", tmp_path) in ("unknown", "interrupted")
    until(lambda: job.poll() is not None, 60)
    elsewhere("stop", tmp_path)


@pytest.mark.parametrize("name", ["local"])
def test_a_process_that_only_has_the_id_is_left_alone(submitted, tmp_path):
    handle, job, _ = submitted("+env.TOY_SECONDS=900")
    earlier, local = replace(handle, started=handle.started - 60), scheduler_named("local")
    local.stop(earlier, tmp_path)
    assert (local.state(earlier, tmp_path), job.poll()) == ("unknown", None)


@pytest.mark.parametrize("name", ["kubernetes"])
def test_one_that_cannot_stop_a_job_says_how_to(submitted, tmp_path):
    with pytest.raises(RunError, match="kubectl delete -f"):
        scheduler_named("kubernetes").stop(submitted().handle, tmp_path)


def test_a_slurm_folder_of_the_first_release_gives_a_handle(tmp_path):
    Path(tmp_path, "slurm-job.txt").write_text("17\n")
    assert handle_in(tmp_path) == Handle("slurm", "17")
