"""serve.restarts, and the log of a long run."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from command_line import LAUNCH, until

from launcher import api
from launcher.core.errors import RunError
from launcher.core.log_file import HEAD_BYTES, MOST_BYTES, TAIL_BYTES, LogReader, cut_middle
from launcher.facts.ports import free_port
from launcher.runs.services import restarts
from launcher.runs.watch import Watch

SERVER = ("model=smollm2", "platform=cpu", "timeouts.stop=0.5")


def test_a_server_comes_back_until_it_crashes_too_often(cli, stand_in, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", cli.env["XDG_STATE_HOME"])
    (run,) = cli.runs(*SERVER, stand_in, f"serve.port={free_port()}", "serve.restarts=2", "--detach")
    folder = Path(run["dir"])
    follower = subprocess.Popen([LAUNCH, "logs", "-f", "smollm2"], env=cli.env, stdout=subprocess.PIPE)
    cli.started.append(follower)
    first_line = follower.stdout.readline()

    with (folder / "log.txt").open("a") as log:
        log.write("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n")
    cli.process_named("server.py").kill()
    for state in ("restarting", "ready"):
        until(lambda state=state: api.ps()[0]["state"] == state)
    (crash,) = (record := cli.record())["crashes"]
    assert (record["status"], record["url"], record["metrics"]["restarts"]) == ("running", run["url"], 1)
    assert "out of memory" in crash["diagnosis"][0]["message"] and not record["diagnosis"]
    assert "out of memory" in (folder / crash["log"]).read_text()

    (folder / "fault").write_text("errors")  # so the next start fails too
    cli.process_named("server.py").kill()
    followed = first_line + follower.stdout.read()
    assert follower.wait() == 0 and followed == b"".join(api.logs("smollm2"))
    assert followed.count(b"Starting to load model") == 3
    record = cli.record()
    assert record["status"] == "failed" and "crashed 3 times in a row" in record["error"]
    assert [one["log"] for one in record["crashes"]] == ["crashes/0001.txt", "crashes/0002.txt", "log.txt"]
    assert not api.ps() and not cli.engine_processes()
    assert "smollm2 has failed: it crashed 3 times" in cli("logs", "smollm2").stderr


@pytest.fixture
def crashing(tmp_path):
    def with_restarts(number):
        run = api.plan(*SERVER, f"serve.restarts={number}")
        run.folder, policy = tmp_path, restarts.Restarts(run)
        return policy, lambda: policy.after(RunError("it died"), [])[0]

    return with_restarts


def test_waits_grow_and_few_crashes_are_kept(crashing, tmp_path):
    policy, crash = crashing(100)
    (tmp_path / "log.txt").write_bytes(b"a line\n" * 10**6)
    assert [crash() for _ in range(30)] == [1, 2, 4, 8, 16, 32, *[60] * 24]
    kept = [1, *range(12, 31)]
    assert [one.number for one in policy.run.crashes] == kept
    assert sorted(int(path.stem) for path in tmp_path.glob("crashes/*")) == kept
    assert (tmp_path / "crashes/0001.txt").stat().st_size < 3.1 * 2**20


def test_a_healthy_time_starts_the_count_again(crashing):
    policy, crash = crashing(1)
    for _ in range(3):
        policy.ready()
        policy.ready_at -= restarts.HEALTHY_SECONDS
        assert crash() == 1
    policy.ready()
    with pytest.raises(RunError, match="2 times in a row"):
        crash()


def lines(first, last):
    return b"".join(b"%099d\n" % number for number in range(first, last))


def test_a_long_log_keeps_its_start_its_end_and_its_events(tmp_path):
    log, job = tmp_path / "log.txt", SimpleNamespace(poll=lambda: None, waiting=lambda: None)
    watch = Watch(job, tmp_path, api.plan(*SERVER).launch, api.StopRequest(), api.Observer(), "")
    watch.ready = True
    watch.enter("serving")
    events, followed, written = [], [], []
    with log.open("ab", buffering=0) as writer:
        reader = LogReader(log)
        for turn in range(20):
            written.append(
                b'@launch {"event": "mark", "n": %d}\n' % turn + lines(turn * 20_000, (turn + 1) * 20_000)
            )
            writer.write(written[-1])
            events += watch.tick(0)[0]
            followed += reader.new_chunks()
            assert log.stat().st_size <= MOST_BYTES
        reader.file.close()
    whole, kept = b"".join(written), log.read_bytes()
    assert [event["n"] for event in events] == list(range(20)) and b"".join(followed) == whole
    gap, tail = kept[HEAD_BYTES + 1 :].split(b"\n", 1)
    assert kept[:HEAD_BYTES] == whole[:HEAD_BYTES] and whole.endswith(b"\n" + tail)
    assert len(tail) > TAIL_BYTES - 100 and int(gap.split()[1]) == len(whole) - HEAD_BYTES - len(tail)


def test_a_reader_that_falls_behind_is_told_of_the_gap(tmp_path):
    (log := tmp_path / "log.txt").write_bytes(lines(0, 30_000))
    reader = LogReader(log)
    assert sum(map(len, reader.new_chunks())) == 3_000_000
    with log.open("ab") as writer:
        writer.write(lines(30_000, 60_000))
    cut_middle(log, log.stat().st_size - 1050)
    gap, tail = b"".join(reader.new_chunks())[1:].split(b"\n", 1)
    reader.file.close()
    assert b"dropped" in gap and tail == lines(59_990, 60_000)
