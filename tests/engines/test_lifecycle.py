"""A real vLLM 0.30 server around the model-less worker, killed at each level."""

import pytest
from command_line import until

from launcher.facts.ports import free_port


@pytest.fixture
def server(cli, engines, tiny_model, modelless_args):
    cli.env = engines["vllm-0.30"].env
    return (
        "model=hf",
        f"model.path={tiny_model}",
        "platform=cpu",
        f"serve.port={free_port()}",
        f"engine.python={engines['vllm-0.30'].python}",
        "+engine.args.distributed-executor-backend=mp",
        "timeouts.stop=3",
        *(f"+engine.args.{name}={value}" for name, value in modelless_args.items()),
    )


@pytest.mark.parametrize(
    ("victim", "moment"),
    [
        ("launcher", "serving"),
        pytest.param("cli.main serve", "serving", marks=pytest.mark.thorough),
        pytest.param("VLLM::Worker", "starting", marks=pytest.mark.thorough),
        pytest.param("VLLM::Worker", "serving", marks=pytest.mark.thorough),
    ],
)
def test_a_kill_leaves_no_process_and_no_success(cli, server, victim, moment):
    launcher = cli.start(*server, "serve.canary=false")
    if moment == "serving":
        cli.wait_for("curl")
    else:
        cli.process_named(victim)
    (launcher if victim == "launcher" else cli.process_named(victim)).kill()
    assert launcher.wait(180) == (-9 if victim == "launcher" else 1)
    until(lambda: not cli.engine_processes(), 30 if victim == "launcher" else 0)
    assert cli.runs("runs")[0]["status"] == ("interrupted" if victim == "launcher" else "failed")


@pytest.mark.thorough
def test_a_healthy_server_that_dies_at_its_first_request_is_never_ready(cli, server):
    said = cli(*server, "+env.MODELLESS_FAULT=request", status=1).stderr
    assert "told to fail at its first request" in said and "ready at" not in said
