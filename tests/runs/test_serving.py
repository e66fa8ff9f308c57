"""Readiness, canaries, time-outs and workloads, with the stand-in server."""

import json
import signal
import socket
from pathlib import Path

import pytest

from launcher.facts.ports import free_port

LLM = ("model=smollm2", "platform=cpu")
CARDS = ("platform=cuda", "platform.device=H200", "platform.devices=2", "--ignore", "hardware-absent")
OMNI = ("model=qwen3-omni", *CARDS, "--prompt", "hello")


@pytest.mark.parametrize("fault", ["none", "base-model"])
def test_generate_saves_the_answers_in_order(cli, stand_in, fault):
    (run,) = cli.runs(*LLM, stand_in, f"+env.FAULT={fault}", "--prompt", "cats", "--prompt", "狗")
    assert [Path(path).read_text() for path in run["outputs"]] == ["about cats", "about 狗"]
    assert "known answer" in run["metrics"]["proof"] and not cli.engine_processes()


def test_report_a_gibberish_is_caught_with_its_text(cli, stand_in):
    said = cli(*LLM, stand_in, "+env.FAULT=gibberish", "--prompt", "a", status=1).stderr
    assert "GIBBERISH" in said and "13, of of" in said and "\x1b" not in said and "ready at" not in said
    cli(*LLM, stand_in, "+env.FAULT=gibberish", "--prompt", "a", "serve.canary=false")


def test_an_empty_answer_is_a_failure(cli, stand_in):
    assert "empty" in cli.runs(*LLM, stand_in, "+env.FAULT=empty", "--prompt", "a", status=1)[0]["error"]


def test_a_time_out_while_starting_names_the_phase_and_stage(cli, stand_in):
    (run,) = cli.runs(*OMNI, stand_in, "+env.FAULT=never-ready", "timeouts.start=4", status=1)
    assert "while loading weights in stage talker" in run["error"]


@pytest.mark.parametrize(
    ("fault", "named"), [("talker", "stage talker or code2wav hangs"), ("hang", "stage thinker")]
)
def test_report_e_a_hang_names_the_stage(cli, stand_in, fault, named):
    (run,) = cli.runs(*OMNI, stand_in, f"+env.FAULT={fault}", "timeouts.request=2", status=1)
    assert run["error"].startswith(named) and not cli.engine_processes()


def test_speech_and_pictures_are_saved(cli, stand_in):
    assert [Path(path).name for path in cli.runs(*OMNI, stand_in)[0]["outputs"]] == ["0000.txt", "0000.wav"]
    words = ("model=qwen-image", "backend=vllm-omni", *CARDS, stand_in, "image.width=512", "image.seed=5")
    request = json.loads(Path(cli.runs(*words)[0]["outputs"][0]).read_bytes())
    assert (request["size"], request["seed"], request["true_cfg_scale"]) == ("512x1024", 5, 4)


def test_serve_prints_a_request_and_keeps_its_key(cli, stand_in):
    port = free_port()
    launcher = cli.start(*LLM, stand_in, f"serve.port={port}", "+engine.args.api-key=a-made-up-key")
    cli.wait_for(f"curl http://127.0.0.1:{port}/v1/chat/completions")
    assert not any("a-made-up-key" in " ".join(process.cmdline()) for process in cli.engine_processes())
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait() == 130 and cli.record()["status"] == "interrupted"
    assert "$VLLM_API_KEY" in cli.said() and "a-made-up-key" not in cli.said() + json.dumps(cli.record())


def test_a_server_that_stops_answering_is_noticed(cli, stand_in):
    words = (*LLM, stand_in, f"serve.port={free_port()}", "+env.FAULT=hang-later", "timeouts.request=1")
    assert "hung while serving" in cli.runs(*words, status=1)[0]["error"]


def test_a_busy_port_is_refused_before_loading(cli, stand_in):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        (run,) = cli.runs(*LLM, stand_in, f"serve.port={holder.getsockname()[1]}", status=3)
    assert run["findings"][0]["code"] == "port-busy" and run["findings"][0]["overrides"]


def test_an_open_address_needs_a_key(cli):
    words = (*LLM, "serve.host=0.0.0.0", "--dry-run")
    assert "warning[open-address]" in cli(*words).stdout
    assert "open-address" not in cli(*words, "+env.VLLM_API_KEY=a-made-up-key").stdout


@pytest.mark.parametrize(("fault", "error"), [("drop-one", "1 of 32 requests failed"), ("empty", "empty")])
def test_a_bench_with_failed_or_empty_requests_fails(cli, stand_in, fault, error):
    assert error in cli.runs(*LLM, stand_in, "workload=bench", f"+env.FAULT={fault}", status=1)[0]["error"]


def test_a_bench_of_pictures(cli, stand_in):
    (run,) = cli.runs("model=qwen-image", *CARDS, stand_in, "workload=bench", "bench.requests=6")
    assert run["spec"]["backend"] == "vllm-omni" and run["metrics"]["failed_requests"] == 0


def test_a_server_that_was_meant_to_have_a_key_never_starts_without(cli, stand_in):
    words = (*LLM, stand_in, "+env.VLLM_API_KEY=<hidden>", "--prompt", "a")
    assert "Export VLLM_API_KEY" in cli(*words, status=3).stdout
    cli.env["VLLM_API_KEY"] = "a-made-up-key"
    cli(*words)
