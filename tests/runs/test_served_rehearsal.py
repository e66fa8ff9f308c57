"""The rehearsal of a served model and the canary's tool call, with the stand-in server."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from launcher.facts.ports import free_port
from launcher.runs.rehearsal.distance import Difference, distance, telling
from launcher.runs.rehearsal.loads import Loads

LLM = ("model=smollm2", "platform=cpu", "+env.CONTEXT=480")
CARDS = ("platform=cuda", "platform.device=H200", "platform.devices=8", "--ignore", "hardware-absent")
PP = "parallel.pp=2"


@pytest.fixture
def rehearse(cli, stand_in, own_cache, tmp_path):
    cli.env["HF_HOME"] = str(tmp_path / "hf")

    def run(fault, *words, model=LLM, status=0):
        (entry,) = cli.runs(*model, stand_in, f"+env.FAULT={fault}", *words, "--rehearse", status=status)
        assert not cli.engine_processes()
        return entry, entry["metrics"]["rehearsal"]

    return run


def test_it_ends_by_itself_and_says_what_it_covered(cli, stand_in):
    shown = cli(*LLM, stand_in, PP, "--rehearse").stdout
    for words in ("matches the plainest launch", "a batch of 256", "a prompt of 472 tokens", "not covered:"):
        assert words in shown
    assert cli.record()["status"] == "succeeded" and not cli.engine_processes()


def test_a_plain_launch_is_started_once_and_answers_its_prompts(rehearse):
    run, report = rehearse("none", "--prompt", "cats")
    assert Path(run["outputs"][0]).read_text() == "about cats"
    assert report["distance"] == 0 and not Path(run["dir"], "plainest").exists()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("dies-crowded", "while rehearsing a full batch"),
        ("dies-long", "while rehearsing a long prompt"),
        ("errs-sampling", "a request failed while rehearsing sampling"),
        ("wrong-decode", "GIBBERISH: in the decode steps of single requests"),
        ("wrong-split", "those of the plainest launch"),
        ("nan-split", "those of the plainest launch"),
    ],
)
def test_a_fault_fails_it(rehearse, fault, words):
    run, report = rehearse(fault, PP, "engine.dtype=bfloat16", status=1)
    assert words in run["error"] and not report["passed"]


def test_a_wrong_prefix_cache_fails_it(rehearse):
    assert "of repeated prefixes" in rehearse("wrong-cache", "+env.CONTEXT=700", status=1)[0]["error"]


def test_a_hang_ends(rehearse):
    run, _ = rehearse("hangs-long", "timeouts.request=5", status=1)
    assert run["error"].startswith("it hung while rehearsing a long prompt")


def test_the_limit_follows_the_number_format(rehearse):
    assert 0 < rehearse("rounding", PP, "engine.dtype=bfloat16")[1]["distance"] < 0.1
    assert "GIBBERISH" in rehearse("rounding", PP, "engine.dtype=float32", status=1)[0]["error"]


@pytest.mark.parametrize(
    ("fault", "gap"),
    [
        ("no-logprobs", "no log-probabilities by token id"),
        ("no-weights", "did not load (KeyError"),
        ("other-loader", "did not use the miniature's loader"),
        ("no-plain-start", "which failed"),
        ("refuses-long", "a long prompt, which the server turned down"),
        ("nan", "all NaN"),
    ],
)
def test_what_cannot_be_checked_is_said_and_fails_nothing(rehearse, fault, gap):
    _, report = rehearse(fault, PP)
    assert report["passed"] and gap in report["not_covered"][0]


def test_nan_from_the_real_weights_fails_it(rehearse, tmp_path, llama):
    (tmp_path / "config.json").write_text(json.dumps(llama | {"hidden_size": 256}))
    (tmp_path / "model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    model = ("model=hf", f"model.path={tmp_path}", *LLM[1:])
    assert "every log-probability is NaN" in rehearse("nan", model=model, status=1)[0]["error"]


def test_a_pooling_model_is_pushed_with_its_own_requests(rehearse):
    _, report = rehearse("none", "+env.ROUTE=/v1/embeddings")
    assert "each an embedding" in report["covered"][0] and "472 tokens" in report["covered"][1]
    assert report["distance"] is None and "the model gives none" in report["not_covered"][0]


def test_report_d_concurrent_pictures(rehearse):
    model = ("model=qwen2.5-vl-72b", *CARDS, "+env.CONTEXT=480")
    assert "while rehearsing pictures" in rehearse("dies-of-pictures", model=model, status=1)[0]["error"]
    assert "pictures, which" in rehearse("no-decoder", model=model)[1]["not_covered"][0]
    rehearse("dies-of-pictures", "+engine.args.limit-mm-per-prompt={image:0}", model=model)


def test_a_staged_model_gets_pictures_sounds_and_speech(rehearse):
    run, report = rehearse("none", model=("model=qwen3-omni", *CARDS, "+env.CONTEXT=100000"))
    log = Path(run["dir"], "log.txt").read_text()
    assert "describing image_url" in log and "describing input_audio" in log
    assert "spoken" in report["covered"][-1] and report["distance"] is None


def test_a_sweep_of_rehearsals_needs_no_prompt(cli, stand_in):
    runs = cli.runs("-m", *LLM, stand_in, "+env.FAULT=wrong-split", "parallel.pp=1,2", "--rehearse", status=1)
    assert [run["status"] for run in runs] == ["succeeded", "failed"]


def test_points_side_by_side_keep_their_devices_for_the_plainest_launch(cli, stand_in):
    words = ("model=smollm2", *CARDS, stand_in, "sweep.side_by_side=true", "+engine.args.max-num-seqs=4,8")
    runs = cli.runs("-m", *words, "--rehearse")
    for device, run in enumerate(runs):
        for log in ("log.txt", "plainest/log.txt"):
            assert f"devices {device}\n" in Path(run["dir"], log).read_text()


def test_on_two_nodes_the_head_judges_and_names_what_it_left_out(cli, stand_in):
    words = (*LLM, stand_in, PP, "platform.nodes=2", "cluster.head=127.0.0.1", f"cluster.port={free_port()}")
    cli.start(*words, "cluster.rank=1", "--rehearse")
    report = cli.runs(*words, "cluster.rank=0", "--rehearse")[0]["metrics"]["rehearsal"]
    assert "the same server" in report["compared_with"] and "one eager rank" in report["not_covered"][0]


def test_a_near_tie_at_the_end_of_the_list_is_no_distance():
    top = {str(rank): -rank / 4 for rank in range(19)}
    assert distance(top | {"a": -5.0}, top | {"b": -5.0}) == 0
    assert distance(top, {f"other {token}": value for token, value in top.items()}) > 0.95


def test_one_flipped_expert_is_not_gibberish():
    steps = [Difference(value, "decode") for value in (0.02, 0.9, 0.03, 0.02, 0.04)]
    assert telling(steps, [1], "routed").distance == 0.03
    assert telling(steps, [1], "float32").distance == 0.9
    assert telling(steps, [0.5], "routed").distance == 0.06  # a model that sees less of its context


def test_the_simplest_load_that_goes_wrong_is_named():
    steps = [Difference(0.1, "prefill"), Difference(0.9, "decode"), Difference(0.95, "a long prompt")]
    assert telling(steps, [1], "16 bits") == Difference(0.9, "decode")
    assert telling([steps[0], Difference(0.2, "decode")], [1], "16 bits") == Difference(0.2, "decode")


def test_later_prompts_do_not_depend_on_how_soon_the_batch_fills():
    def after_a_batch(running):
        client = Mock(context=lambda: 480, running=lambda: running)
        client.post.return_value = {"choices": [{}]}
        launch = SimpleNamespace(language=None, spec=Mock(text=Mock(seed=1)))
        loads = Loads(client, launch, SimpleNamespace(batch=4), sampled=False)
        loads.batch()
        return len(client.post.call_args_list), loads.tokens(20)

    (few, prompt), (more, later_prompt) = after_a_batch(running=4), after_a_batch(running=1)
    assert few < more and prompt == later_prompt


AUTO = "+engine.args.enable-auto-tool-choice=true"


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ((AUTO, "+engine.args.tool-call-parser=hermes"), None),
        ((AUTO, "+engine.args.tool-call-parser=mistral"), "was not parsed by mistral. The answer was"),
        ((AUTO, "+engine.args.tool-call-parser=hermes", "+env.FAULT=half-a-call"), "was not parsed"),
        (("+engine.args.tool-call-parser=hermes",), "requires --enable-auto-tool-choice"),
        ((AUTO, "+engine.args.tool-call-parser=mistral", "serve.canary=false"), None),
    ],
)
def test_the_canary_warns_of_a_tool_call_that_is_not_parsed(cli, stand_in, words, warning):
    said = cli(*LLM, stand_in, *words, "--prompt", "a").stderr
    assert ("warning: the tool call" in said) == bool(warning)
    assert (warning or "parsed") in cli.record()["metrics"].get("tool_call", "parsed")
