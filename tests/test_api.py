"""The Python API, as docs/api.md describes it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import until

from launcher import api

KEY = "a-key-that-must-not-be-seen"


@pytest.fixture(autouse=True)
def silent(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def test_a_plan_is_what_the_command_line_gives(cli):
    words = ("model=flux", "platform=npu", "parallel=usp4")
    run, (entry,) = api.plan(*words), cli.runs(*words, "--dry-run")
    assert json.loads(json.dumps(run.entry())) == entry
    assert [name for name in entry if not hasattr(run, name)] == []


def test_a_refusal_is_returned_with_a_fix_that_passes(tmp_path):
    words = ("model=flux", "platform=cuda", "platform.devices=16", "parallel.ulysses=16")
    run = api.run(*words, output=tmp_path)
    assert (run.status, run.verdict, run.plan, run.dir) == ("refused", "reject", None, None)
    (finding,) = (one for one in api.plan(*words).findings if one.severity == "error")
    assert finding.code == "ulysses-heads" and api.plan(*words, *finding.overrides).verdict != "reject"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["text", "words", "file"])
def test_check_takes_text_words_or_a_file(form, tmp_path):
    text = "vllm serve deepseek-ai/DeepSeek-R1 -tp 3"
    (tmp_path / "a.sh").write_text(text)
    command = {"text": text, "words": [*text.split()[:-1], 3], "file": tmp_path / "a.sh"}[form]
    (run,) = api.check(command, "platform=cuda", ignore=None)
    assert (run.verdict, run.spec.parallel.tp) == ("reject", 3)


def test_layouts_come_best_first_and_pass():
    runs = api.layouts("model=flux", "platform=cuda", "platform.devices=4")
    assert len(runs) > 1 and all(run.verdict != "reject" and run.estimate for run in runs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.plan("model=fluz"), "flux"),
        (lambda: api.plan(["model=flux"]), r"\*overrides"),
        (lambda: api.plan("model=flux", "backend=vlm"), "vllm"),
        (lambda: api.plan("model=flux", "image.seed=1,2"), "sweep|-m"),
        (lambda: api.plan("model=flux", ignor=["x"]), "ignore"),
        (lambda: api.plan("model=flux", ignore=["ulyses-heads"]), "ulysses-heads"),
        (lambda: api.plan("model=flux", prompts="a fox"), "takes a list"),
        (lambda: api.check("echo hello"), "no launch"),
        (lambda: api.check(Path("no-such-script.sh")), "no-such-script"),
        (lambda: api.rerun("no-such-folder"), "no-such-folder"),
    ],
)
def test_bad_input_raises_a_usage_error(call, message):
    with pytest.raises(api.UsageError, match=message):
        call()


def test_a_file_is_read_afresh_in_each_call(tmp_path, llama):
    config, verdicts = tmp_path / "config.json", []
    for heads in (32, 24):
        config.write_text(json.dumps(llama | {"num_attention_heads": heads}))
        (run,) = api.check(
            "vllm serve a/b -tp 16", "platform=cuda", "platform.devices=16", model_config=config
        )
        verdicts.append(run.verdict == "reject")
    assert verdicts == [False, True]


def test_a_key_stays_with_its_launch(toy):
    first = api.plan(*toy, f"+env.HF_TOKEN={KEY}")
    assert KEY not in f"{first!r} {first.entry()} {first.launch}"
    assert api.plan(*toy, prompts=[KEY]).entry()["spec"]["prompts"] == (KEY,)


def test_a_failed_run_is_returned(toy, tmp_path):
    run = api.run(*toy, "+env.TOY_SECONDS=soon", output=tmp_path)
    assert run.status == "failed" and run.error


def test_a_sweep_runs_each_point(stand_in, tmp_path):
    words = ("model=flux", "platform=cpu", "platform.memory_gib=999", stand_in, "image.seed=1,2")
    result = api.sweep(*words, output=tmp_path)
    assert [entry["status"] for entry in result.entries] == ["succeeded"] * 2


def test_an_observer_hears_of_phases_and_can_stop_the_run(toy, tmp_path):
    stop = api.StopRequest()

    class Impatient(api.Observer):
        def phase(self, engine, name):
            if name == "generating":
                stop.set()

    run = api.run(*toy, "+env.TOY_SECONDS=900", output=tmp_path, stop=stop, observer=Impatient())
    assert run.status == "interrupted"


def test_a_keyboard_interrupt_stops_the_engine_and_reaches_the_caller(toy, cli):
    class CtrlC(api.Observer):
        def phase(self, engine, name):
            if name == "generating":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.run(*toy, "+env.TOY_SECONDS=900", output=cli.folder / "runs", observer=CtrlC())
    assert cli.record()["status"] == "interrupted"
    until(lambda: not cli.engine_processes(), 30)


def test_the_guides_first_example_runs(tmp_path):
    guide = (Path(__file__).parent.parent / "docs/api.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "ulysses-heads" in done.stdout, done.stderr
