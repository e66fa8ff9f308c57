"""A process at the far end of a link. A shell with an empty environment stands in for ssh."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from command_line import until

from launcher.core.plan import Process
from launcher.core.site import FOLDER, Site
from launcher.schedulers.process import call
from launcher.schedulers.process.job import LocalJob
from launcher.schedulers.process.link import BOOT
from launcher.schedulers.process.tree import task_of

KEY = "a-key-that-must-not-be-seen"
STAYS = """
import os, subprocess, time
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
print("pids", os.getpid(), child.pid, flush=True)
time.sleep(600)
"""
PAINTS = """
import json, os, pathlib
text = open("给.txt", encoding="utf-8").read()
print("key", os.environ["HF_TOKEN"], "has", text, os.environ.get("ONLY_HERE"))
for path in ("outputs/0000.png", "../0007/outputs/0000.png", "../stolen.png"):
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(path).write_bytes(bytes(range(256)) * 4000)
    print("@launch", json.dumps({"event": "output", "path": path}), flush=True)
pathlib.Path("result.json").write_text("{}")
"""
EDITS = """
import json, os, shutil
os.mkdir("outputs")
path = shutil.copy("inputs/ab/猫.png", "outputs/红 fox (1).png")
with open("index.jsonl", "w") as index:
    index.write("older\\n" + open("../0007/rows.jsonl").read() + "newer\\n")
print("@launch", json.dumps({"event": "output", "path": path, "entry": [6, 20]}), flush=True)
"""


@pytest.fixture
def far(tmp_path):
    folder, scratch, jobs = tmp_path / "sweep/0000", tmp_path / "far", []
    for path in (folder, scratch, tmp_path / "sweep/0007"):
        path.mkdir(parents=True)
    login = 'printf "Welcome"; echo "no newer kernel" >&2; cd /; exec sh -c "$1"'
    ssh = Site(("env", "-i", f"TMPDIR={scratch}", "PATH=/usr/bin:/bin", "sh", "-c", login, "gpu-1"))

    def start(script, site=ssh, env=None, **options):
        process = Process(0, (sys.executable, "-S", "-c", script), env or {}, site)
        jobs.append(LocalJob(process, folder, 2, label="node 1", **options))
        return jobs[-1]

    start.folder, start.scratch, start.log = folder, scratch, (folder / "log.txt").read_text
    yield start
    for job in jobs:
        job.stop()


def engine_pids(far):
    until(lambda: "pids" in far.log())
    return [int(word) for word in far.log().partition("pids")[2].split()[:2]]


def test_files_and_keys_go_there_and_only_outputs_come_back(far, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", KEY)
    monkeypatch.setenv("ONLY_HERE", "1")
    job = far(PAINTS, files={"给.txt": "一只狐狸"}, wanted=["result.json"])
    assert until(lambda: job.poll() is not None) and job.poll() == 0, far.log()
    assert "[node 1] key <hidden> has 一只狐狸 None\n" in far.log() and "[node 1] Welcome\n" in far.log()
    assert KEY not in " ".join(job.call["client"])
    found = {str(path.relative_to(far.folder.parent)) for path in far.folder.parent.rglob("*.*")}
    assert found == {"0000/log.txt", "0000/result.json", "0000/outputs/0000.png", "0007/outputs/0000.png"}
    assert (far.folder / "outputs/0000.png").read_bytes() == bytes(range(256)) * 4000
    assert not list(far.scratch.iterdir())


def test_rows_and_media_go_there_and_index_entries_come_back(far):
    picture = bytes(range(256)) * 4000
    (far.folder / "inputs/ab").mkdir(parents=True)
    (far.folder / "inputs/ab/猫.png").write_bytes(picture)
    (far.folder.parent / "0007/rows.jsonl").write_text('{"prompt": "a fox"}\n')
    job = far(EDITS, files={"job.json": '{"output": "../0007/outputs"}'})
    assert until(lambda: job.poll() is not None) and job.poll() == 0, far.log()
    assert (far.folder / "outputs/红 fox (1).png").read_bytes() == picture
    assert (far.folder / "index.jsonl").read_text() == '{"prompt": "a fox"}\n'


def test_the_exit_status_comes_back(far):
    job = far("raise SystemExit(7)")
    assert until(job.poll) == 7


def test_a_client_that_ends_well_and_started_nothing_is_no_success(far):
    job = far("pass", Site(("true", "gpu-1")))
    assert until(lambda: job.poll() is not None) and job.poll()
    assert "the connection to gpu-1 ended with status 0" in far.log()


def test_a_login_that_a_busy_sshd_turns_away_is_tried_again(far):
    busy = "echo 'kex_exchange_identification: read: Connection reset by peer' >&2; exit 255"
    login = f'mkdir tried 2>/dev/null && {{ {busy}; }}; exec sh -c "$1"'
    job = far("print('started')", Site(("sh", "-c", login, "gpu-1")))
    assert until(lambda: job.poll() is not None) and job.poll() == 0, far.log()
    assert far.log().count("tried again") == far.log().count("started") == 1


@pytest.mark.parametrize("victim", ["nobody", "link", "far end", "far guardian", "engine"])
def test_nothing_stays_behind(far, victim):
    job = far(STAYS)
    pids = engine_pids(far)
    guardian = psutil.Process(pids[0]).parent()
    victims = {
        "link": job.guardian.pid,
        "far end": guardian.ppid(),
        "far guardian": guardian.pid,
        "engine": pids[0],
    }
    if victim in victims:
        os.kill(victims[victim], 9)
        assert until(job.poll)
    job.stop()
    until(lambda: not any(map(task_of, [*pids, *victims.values()])) and not list(far.scratch.iterdir()), 30)


def test_each_end_gives_up_on_a_silent_link(far, monkeypatch):
    monkeypatch.setattr(call, "MISSED_BEATS", 2)
    job = far(STAYS)
    pids, link = engine_pids(far), psutil.Process(job.guardian.pid)
    link.suspend()
    until(lambda: not any(map(task_of, pids)), 30)
    link.resume()
    assert until(job.poll)
    (far.folder / "log.txt").write_text("")
    job = far(STAYS)
    far_end = psutil.Process(engine_pids(far)[0]).parent().parent()
    far_end.suspend()
    try:
        assert until(job.poll) and "the connection to gpu-1 was silent for 2 s" in far.log()
    finally:
        with suppress(psutil.Error):
            far_end.resume()


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
@pytest.mark.parametrize("killed", [False, True])
def test_what_a_container_wrote_goes_to_the_folders_owner(far, killed):
    os.chown(far.folder, 1234, 1234)
    (outside := far.scratch / "outside").touch()
    writes = f"import os; os.mkdir('made'); open('made/file', 'w'); os.symlink({str(outside)!r}, 'link')\n"
    job = far(writes + STAYS, Site(container=("env",), owned=(FOLDER,)))
    pids = engine_pids(far)
    if killed:
        os.kill(psutil.Process(pids[0]).parent().ppid(), 9)
        until(job.poll)
    job.stop()
    assert {(far.folder / name).lstat().st_uid for name in ("made", "made/file", "link")} == {1234}
    assert outside.stat().st_uid == 0


def test_the_boot_line_passes_any_login_shell_unchanged():
    assert not set("'!\\\n") & set(BOOT)
    assert (
        subprocess.run([sys.executable, "-c", BOOT], input=b'{"launch-guardian": "exit(3)"}\n').returncode
        == 3
    )
