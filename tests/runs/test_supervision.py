"""Run folders and process trees, with the stand-in worker."""

import json
import signal
from pathlib import Path

import pytest
from command_line import until

FLUX = ("model=flux", "platform=cpu", "platform.memory_gib=999", "timeouts.stop=0.5")


def test_a_run_folder_is_whole_and_never_reused(cli, stand_in):
    first, second = (cli.runs(*FLUX, stand_in, "--prompt", "a", "--prompt", "b")[0] for _ in range(2))
    assert first["dir"] != second["dir"] and first["status"] == "succeeded"
    assert [Path(path).name for path in first["outputs"]] == ["0000.png", "0001.png"]
    record = json.loads(Path(first["dir"], "run.json").read_text())
    assert record["format"] == 1 and record["versions"]["diffusers"] == "0.43.0"
    assert record["plan"]["files"]["job.json"] == Path(first["dir"], "job.json").read_text()
    assert record["metrics"]["peak_memory_gib"] == 1.5 and "generating" in record["metrics"]["phase_seconds"]
    assert (
        record["plan"] == cli.runs(*FLUX, stand_in, "--prompt", "a", "--prompt", "b", "--dry-run")[0]["plan"]
    )
    assert [run["status"] for run in cli.runs("runs")] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("load", "the weights are broken"), ("nothing", "did not make every picture"), ("no-file", "missing")],
)
def test_a_failure_shows_its_cause(cli, stand_in, fault, cause):
    assert cause in cli(*FLUX, stand_in, f"+env.FAULT={fault}", status=1).stderr
    assert cli.record()["status"] == "failed"


def test_a_hang_names_its_phase(cli, stand_in):
    (run,) = cli.runs(*FLUX, stand_in, "+env.FAULT=stubborn", "timeouts.silence=3", status=1)
    assert "hung while generating" in run["error"] and not cli.engine_processes()


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_launcher_leaves_nothing(cli, stand_in, blow):
    launcher = cli.start(*FLUX, stand_in, "+env.FAULT=stubborn")
    cli.wait_for("generating")
    assert cli.runs("runs")[0]["status"] == "running"
    launcher.send_signal(blow)
    assert launcher.wait() == (-blow if blow == signal.SIGKILL else 128 + blow)
    until(lambda: not cli.engine_processes(), 30 if blow == signal.SIGKILL else 0)
    assert cli.runs("runs")[0]["status"] == "interrupted"


@pytest.mark.parametrize("victim", ["worker.py", "guardian"])
def test_a_killed_engine_or_guardian_leaves_nothing(cli, stand_in, victim):
    launcher = cli.start(*FLUX, stand_in, "+env.FAULT=stubborn")
    cli.wait_for("generating")
    cli.process_named(victim).kill()
    assert launcher.wait() == 1
    assert not cli.engine_processes() and cli.record()["status"] == "failed"


@pytest.mark.parametrize("multirun", [[], ["-m", "image.seed=1,2"]])
def test_a_token_reaches_the_engine_and_nothing_else(cli, stand_in, multirun):
    token, words = "hf_a-made-up,token", (*FLUX, stand_in, *multirun)
    shown = [cli(*words, f"+env.HF_TOKEN={token}", *more) for more in ([], ["--dry-run"], ["--json"])]
    saved = [path.read_bytes().decode(errors="replace") for path in cli.folder.rglob("*") if path.is_file()]
    assert not any(token in text for text in [*saved, *(done.stdout + done.stderr for done in shown)])
    assert any("token <hidden>" in text for text in saved)


def test_rerun_repeats_a_moved_run_and_says_what_differs(cli, stand_in):
    (first,) = cli.runs(*FLUX, stand_in, "image.seed=7", "--prompt", "${a}")
    moved = Path(first["dir"]).rename(cli.folder / "runs/moved")
    record = json.loads((moved / "run.json").read_text())
    record["environment"]["torch"] = "2.1.0"
    (moved / "run.json").write_text(json.dumps(record))
    done = cli("rerun", moved, "--json")
    (again,) = json.loads(done.stdout)["runs"]
    assert again["spec"] == first["spec"] and again["dir"] != str(moved)
    assert "torch was 2.1.0, and is now 2.13.0" in done.stderr
    assert (
        Path(cli.runs("runs", moved)[0]["outputs"][0]).read_bytes() == Path(again["outputs"][0]).read_bytes()
    )


@pytest.mark.parametrize(
    ("text", "hint"), [("{", "cannot read"), ('{"format": 99}', "newer"), ('{"format": 1}', "lacks")]
)
def test_a_damaged_record_is_named(cli, text, hint):
    (cli.folder / "run.json").write_text(text)
    assert hint in cli("rerun", ".", status=2).stderr
