"""--deep around a toy engine: everything is real but the engine. tests/engines has the real ones."""

import json
import socket
import sys
from pathlib import Path

import psutil
import pytest
from command_line import until

from launcher import api

H100 = ("platform=cuda", "platform.device=H100", "platform.devices=8")


@pytest.fixture
def toy_engine(tmp_path, monkeypatch):
    """Sets its fault, and gives the lines that it has noted so far."""
    notes = tmp_path / "notes"
    notes.touch()
    monkeypatch.setenv("TOY_NOTES", str(notes))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def engine(fault=None, starting=""):
        if fault is not None:
            monkeypatch.setenv("TOY_FAULT", fault)
        return [line for line in notes.read_text().splitlines() if line.startswith(starting)]

    return engine


@pytest.fixture
def words(toy_engine, stand_in, model, llama):
    return [*model(llama).split(), *H100, stand_in]


def found(run, severity):
    return {finding.code: finding for finding in run.findings if finding.severity == severity}


def test_a_pass_gives_the_weights_and_names_the_next_check(words):
    plain, deep = api.plan(*words, "parallel=tp2"), api.plan(*words, "parallel=tp2", deep=True)
    assert (plain.entry()["engine_check"], plain.nets.passed, plain.nets.next) == (None, ("rules",), "deep")
    check = deep.entry()["engine_check"]
    assert (check["status"], check["weights_gib"], check["engine"]) == ("passed", 7.5, "vllm 0.30.0")
    assert (deep.verdict, deep.nets.passed, deep.nets.next) == ("accept", ("rules", "deep"), "doctor")
    assert deep.memory.weights_gib == pytest.approx(7.5, abs=0.002)


@pytest.mark.parametrize(("gib", "verdict"), [(100, "reject"), (10, "accept")])
def test_the_memory_verdict_uses_the_engines_bytes(
    toy_engine, stand_in, model, llama, monkeypatch, gib, verdict
):
    shape = llama | {"num_hidden_layers": 320 if verdict == "accept" else 32}
    words = [*model(shape).split(), *H100, stand_in, "engine.max_model_len=1024"]
    monkeypatch.setenv("TOY_GIB", str(gib))
    assert api.plan(*words).verdict != verdict
    assert api.plan(*words, deep=True).verdict == verdict


def test_a_refusal_quotes_the_engine_and_its_fix_has_been_asked(words, toy_engine):
    toy_engine("raise@--max-num-seqs")
    words += ["+engine.args.seed=1", "+engine.args.max-num-seqs=3"]
    run = api.plan(*words, deep=True)
    refusal = found(run, "error")["engine-refused"]
    assert (run.engine_check.status, run.nets.passed) == ("refused", ("rules",))
    assert "ValueError: 7 heads cannot be paired (raised in vllm_toy.py:" in refusal.message
    assert "in check_heads" in refusal.message
    starts = toy_engine()
    assert api.plan(*words, *refusal.overrides, deep=True).engine_check.status == "passed"
    assert "max-num-seqs" in refusal.overrides[0]
    assert toy_engine() == starts


def test_no_fix_is_offered_that_the_engine_refuses(words, toy_engine):
    toy_engine("raise@--port")
    run = api.plan(*words, "+engine.args.seed=1", deep=True)
    assert found(run, "error")["engine-refused"].overrides == ()


def test_a_bare_assert_is_quoted(words, toy_engine):
    toy_engine("assert@--port")
    assert "assert question.model == 'another model'" in api.plan(*words, deep=True).engine_check.message


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("crash@--seed", "refused", "KeyError: 'rope_theta'"),
        ("crash@/model", "inconclusive", "a plain launch of the model fails here too"),
        ("raise@/model", "refused", "7 heads"),
        ("raise", "inconclusive", "a small model that always works fails here too"),
        ("import@--seed", "inconclusive", "No module named 'toy_kernels'"),
        ("probe@--seed", "inconclusive", "toy_kernels is not installed"),
        ("placeholder@--seed", "inconclusive", "toy_kernels is not installed"),
        ("compile@--seed", "inconclusive", "a kernel that is compiled on first use"),
        ("segfault@--seed", "inconclusive", "SIGSEGV"),
    ],
)
def test_the_pretence_is_never_a_refusal(words, toy_engine, fault, status, said):
    toy_engine(fault)
    run = api.plan(*words, "+engine.args.seed=1", deep=True)
    assert (run.engine_check.status, run.verdict == "reject") == (status, status == "refused")
    about_it = found(run, "error").get("engine-refused") or found(run, "note")["engine-unchecked"]
    assert said in about_it.message


def test_this_machines_memory_does_not_count(words, toy_engine):
    toy_engine("swap@--port")
    assert api.plan(*words, deep=True).engine_check.status == "passed"


def test_a_pass_overrules_a_mirror(words):
    words += ["+engine.args.not-a-flag=1"]
    assert "flag-unknown" in found(api.plan(*words), "error")
    run = api.plan(*words, deep=True)
    assert run.verdict == "warn"
    assert "the installed engine accepts it" in found(run, "warning")["flag-unknown"].message


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ("parallel.tp=16 parallel.dcp=2 platform.devices=16 engine.cudagraph_mode=FULL", "dcp-full-graph"),
        ("parallel.tp=16", "too-few-devices"),
        ("+engine.args.chat-template=./no/such/template.jinja", "chat-template"),
    ],
)
def test_a_pass_overrules_nothing_that_the_engine_was_not_asked(words, overrides, code):
    run = api.plan(*words, *overrides.split(), deep=True)
    assert run.engine_check.status == "passed"
    assert code in found(run, "error")


def test_an_inconclusive_check_overrules_nothing(words, toy_engine):
    toy_engine("import")
    assert "flag-unknown" in found(api.plan(*words, "+engine.args.not-a-flag=1", deep=True), "error")


@pytest.mark.parametrize(
    ("override", "why"),
    [
        ("versions.vllm=0.11.0", "the launch is for vllm 0.11.0"),
        (f"engine.python={sys.executable}", "has no vllm"),
        ("engine.python=/no/such/python", "cannot run"),
    ],
)
def test_it_says_why_the_engine_cannot_be_asked(words, toy_engine, override, why):
    run = api.plan(*words, override, deep=True)
    assert (run.engine_check.status, toy_engine()) == ("inconclusive", [])
    assert why in found(run, "note")["engine-unchecked"].message
    assert api.plan(*words, override, deep=True, strict=True).verdict == "reject"


def test_a_sweep_and_layouts_import_the_engine_once(words, toy_engine):
    swept = api.sweep(*words, "parallel.tp=1,2,4", "+env.VLLM_SWITCH=0,1", dry_run=True, deep=True)
    assert [run.engine_check.weights_gib for run in swept.runs] == [15, 15, 7.5, 7.5, 3.75, 3.75]
    assert len(toy_engine(starting="import")) == 1
    toy_engine("raise@--tensor-parallel-size 8")
    degrees = [[run.spec.parallel.tp for run in api.layouts(*words, deep=deep)] for deep in (False, True)]
    assert (8 in degrees[0], 8 in degrees[1], len(degrees[1]) > 3) == (True, False, True)
    assert len(toy_engine(starting="import")) == 2


def test_a_variable_that_the_import_reads_gets_an_import_of_its_own(words, toy_engine):
    api.sweep(*words, "+env.VLLM_TOY_AT_IMPORT=a,b", "parallel.tp=1,2", dry_run=True, deep=True)
    assert len(toy_engine(starting="import")) == 2


def test_auto_passes_over_a_layout_that_the_engine_refuses(words, toy_engine):
    best = api.plan(*words, "parallel=auto").spec.parallel
    toy_engine(f"raise@--tensor-parallel-size {best.tp}")
    run = api.plan(*words, "parallel=auto", deep=True)
    assert (run.engine_check.status, run.verdict) == ("passed", "accept")
    assert run.spec.parallel.tp != best.tp


def test_answers_are_kept_until_the_command_config_or_packages_change(words, toy_engine, stand_in, llama):
    def starts():
        api.plan(*words, deep=True)
        return len(toy_engine(starting="start"))

    assert [starts(), starts()] == [1, 1]
    config = Path(next(word for word in words if word.startswith("model.config")).partition("=")[2])
    config.write_text(json.dumps(llama | {"rms_norm_eps": 1e-3}))
    assert starts() == 2
    Path(stand_in.partition("=")[2]).with_name("another-1.0.dist-info").mkdir(exist_ok=True)
    assert starts() == 3
    words.append("+env.VLLM_SWITCH=1")
    assert [starts(), starts()] == [4, 4]


def test_a_damaged_answer_is_asked_again(words, tmp_path):
    api.plan(*words, deep=True)
    (kept,) = tmp_path.glob("cache/launch/deep/*")
    kept.write_text('{"answer": 3')
    assert api.plan(*words, deep=True).engine_check.status == "passed"


def test_a_token_is_in_no_message_or_kept_answer(words, toy_engine, tmp_path):
    token = "hf_" + "x1" * 17
    toy_engine("leak@--seed")
    run = api.plan(*words, f"+env.HF_TOKEN={token}", "+engine.args.seed=1", deep=True)
    assert "bad token <hidden>" in run.engine_check.message
    kept = [path.read_text() for path in tmp_path.glob("cache/launch/deep/*")]
    assert kept and token not in json.dumps([run.entry(), kept])


def test_a_pasted_command_goes_word_for_word_and_chooses_no_code(toy_engine, stand_in):
    toy_engine("look@--port")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        command = f"HuggingFaceTB/SmolLM2-135M --port {busy.getsockname()[1]} --max_num_seqs=3 -tp 1"
        script = f"LD_PRELOAD=/tmp/any.so VLLM_SWITCH=1 vllm serve {command}"
        (run,) = api.check(script, *H100, stand_in, deep=True)
    assert run.engine_check.status == "passed"
    assert toy_engine(starting="start")[0].endswith(command.partition(" ")[2])
    assert toy_engine()[-2:] == ["driver sees ''", "variables None 1"]


def test_relative_paths_are_read_and_nothing_is_written(toy_engine, stand_in, tmp_path, monkeypatch):
    (here := tmp_path / "work" / "sub").mkdir(parents=True)
    (here / "near.txt").write_text("near")
    (here.parent / "far.txt").write_text("far")
    monkeypatch.chdir(here)
    toy_engine("files@--chat-template")
    command = "vllm serve HuggingFaceTB/SmolLM2-135M --chat-template ./near.txt --ssl-ca-certs ../far.txt"
    api.check(command, *H100, stand_in, deep=True)
    assert toy_engine(starting="read") == ["read ['near', 'far']"]
    assert [path.name for path in here.iterdir()] == ["near.txt"]


@pytest.mark.parametrize(("device", "verdict"), [((), "warn"), (("platform.device=H100",), "reject")])
def test_a_refusal_that_rests_on_an_assumed_device_only_warns(toy_engine, stand_in, device, verdict):
    toy_engine("old-chip@--seed")
    command = "vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --seed 1"
    (run,) = api.check(command, "platform=cuda", *device, stand_in, deep=True)
    assert run.verdict == verdict
    assert "engine-refused" in found(run, "error" if device else "warning")


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_nothing_outlives_the_launcher(words, toy_engine, cli, tmp_path, signal):
    (scratch := tmp_path / "tmp").mkdir()
    cli.env |= {"TOY_FAULT": "hang", "TMPDIR": str(scratch)}
    launcher = cli.start(*words, "--deep", "--dry-run")
    (line,) = until(lambda: toy_engine(starting="pids"))
    processes = [psutil.Process(int(pid)) for pid in line.split()[1:]]
    getattr(launcher, signal)()
    until(lambda: not any(one.is_running() and one.status() != "zombie" for one in processes), 30)
    launcher.wait(30)
    assert not list(scratch.iterdir())
    assert "Traceback" not in cli.said()


def test_the_command_line_shows_the_checks_and_a_rerun_repeats_them(words, toy_engine, cli):
    said = cli(*words, "--deep", "--dry-run").stdout
    assert "checks passed: rules, --deep (vllm 0.30.0 built the model; 15 GiB of weights on rank 0)" in said
    assert "next check: `launch doctor`" in said
    on_cpu = [word for word in words if word not in H100]
    cli.env["TOY_GIB"] = "0.1"
    small = ("platform=cpu", "engine.max_model_len=256", "+engine.args.not-a-flag=1")
    (run,) = cli.runs(*on_cpu, *small, "--deep", "--prompt", "hello")
    assert run["nets"] == {"passed": ["rules", "deep", "canary"], "next": "load test"}
    (unjudged,) = cli.runs(*on_cpu, *small, "--deep", "--prompt", "hello", "serve.canary=false")
    assert unjudged["nets"]["passed"] == ["rules", "deep"]
    assert cli.runs("rerun", run["dir"], "--dry-run")[0]["engine_check"]["status"] == "passed"
