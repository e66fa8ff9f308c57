"""The engine runs in the run folder, and must still find what the user named from theirs."""

import json

import pytest
from helpers import dry


@pytest.fixture
def planned(tmp_path, monkeypatch):
    for folder in ("adapters/sql", "draft", "vllm"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    return lambda *words: dry(["model=smollm2", "platform=cuda", *words]).launch.spec


@pytest.mark.parametrize(
    ("flag", "value", "expected"),
    [
        ("lora-modules", "'sql=adapters/sql'", "sql=HERE/adapters/sql"),
        ("lora-modules", '["a=draft","b=org/on-the-hub"]', ["a=HERE/draft", "b=org/on-the-hub"]),
        ("lora-modules", '{"name":"draft","path":"./draft"}', {"name": "draft", "path": "HERE/draft"}),
        ("lora-modules", json.dumps(['{"path": "draft"}']), ['{"path": "HERE/draft"}']),
        ("speculative-config", "{model:draft}", {"model": "HERE/draft"}),
        ("tokenizer", "draft", "HERE/draft"),
        ("download-dir", "not-made-yet", "HERE/not-made-yet"),
        ("served-model-name", "adapters/sql", "adapters/sql"),
        ("generation-config", "vllm", "vllm"),
        ("revision", "draft", "draft"),
    ],
)
def test_a_path_in_a_flag(planned, tmp_path, flag, value, expected):
    got = planned(f"+engine.args.{flag}={value}").engine.args[flag]
    assert json.dumps(got) == json.dumps(expected).replace("HERE", str(tmp_path))


def test_a_path_in_a_variable(planned, tmp_path):
    env = planned("+env.HF_HOME=cache", "+env.PYTHONPATH=.:/opt/x", "+env.MODE=draft").env
    assert env == {"HF_HOME": f"{tmp_path}/cache", "PYTHONPATH": f"{tmp_path}:/opt/x", "MODE": "draft"}
