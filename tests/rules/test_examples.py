"""Every rule, and every named check of a rule table, has a launch that fires it and a near miss.

An entry of examples/*.yaml is a `script` to check, or else a launch with an optional `mode` and `request`.
It may have overrides (`given`), a `model` of language_models.py with changes to its `config`, `files`,
`exported` variables and an `engine_check`. `beside` has the overrides of a server of the same command.
`miss` changes these: [OLD, NEW] replaces text, and overrides are appended.
"""

import json
import shlex
import socket
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
import yaml
from helpers import cases_of
from language_models import MODELS

from launcher.config.compose import expand
from launcher.core.call import one_call
from launcher.core.engine_check import EngineCheck
from launcher.facts.services import Owner, Service, entry_path
from launcher.facts.taken import beside, claim_of
from launcher.judge import case_for, launch_of
from launcher.judge.catalogue import all_rules, rules_for
from launcher.pasted.shell import read_script

EXAMPLES = {
    name: example
    for path in sorted(Path(__file__).with_name("examples").glob("*.yaml"))
    for name, example in yaml.safe_load(path.read_bytes()).items()
}


def names():
    for code, rule in all_rules().items():
        checks = [check.name for check in getattr(rule.check, "checks", ()) if check.name]
        yield from (f"{code}/{name}" for name in checks) if checks else [code]


@one_call()
def launch_in(folder, example, monkeypatch):
    """On a machine that has only the example's files, with those in bin/ as its programs."""
    files, given = dict(example.get("files", {})), shlex.split(example.get("given", ""))
    if "model" in example:
        files["model.json"] = MODELS.get(example["model"], {}) | example.get("config", {})
        given.insert(0, "model.config=model.json")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        (folder / name).chmod(0o755)
    monkeypatch.chdir(folder)
    for name, value in {"PATH": str(folder / "bin"), **example.get("exported", {})}.items():
        monkeypatch.setenv(name, value)
    (point,) = expand(given)
    if "script" in example:
        return launch_of(cases_of(read_script(example["script"], folder), point)[-1], "check")
    launch = launch_of(case_for(point, example.get("request", {})), example.get("mode", "dry-run"))
    return replace(launch, engine_check=msgspec.convert(example.get("engine_check"), EngineCheck | None))


def fires(name, launch):
    code, _, named = name.partition("/")
    rule = all_rules()[code]
    reports = list(rule.check(launch)) if rule in rules_for(launch) else []
    if not (named and reports):
        return bool(reports)
    (check,) = (check for check in rule.check.checks if check.name == named)
    return check.holds(launch) and check.report(launch) in reports


def fires_in(folder, name, example, monkeypatch):
    others = [{**example, "given": example["beside"]}] if "beside" in example else []
    launches = [launch_in(folder, one, monkeypatch) for one in others]
    with beside([(claim_of(one, "the other"), one) for one in launches]):
        return fires(name, launch_in(folder, example, monkeypatch))


def near_miss(example):
    changed = dict(example)
    for key, change in example["miss"].items():
        if isinstance(change, list):
            assert change[0] in example[key]
            changed[key] = example[key].replace(*change, 1)
        elif key == "given":
            changed[key] = f"{example[key]} {change}"
        else:
            changed[key] = example.get(key, {}) | change if isinstance(change, dict) else change
    return changed


def test_no_rule_lacks_an_example():
    assert set(names()) == set(EXAMPLES)


@pytest.fixture
def busy_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        monkeypatch.setenv("BUSY_PORT", str(holder.getsockname()[1]))
        yield


@pytest.fixture(scope="module")
def held_name():
    (path := entry_path("held")).parent.mkdir(exist_ok=True)
    path.write_bytes(msgspec.json.encode(Service("held", "/runs/one", "here", 0, Owner.this(), "file", 0)))
    yield
    path.unlink()


@pytest.mark.usefixtures("held_name")
@pytest.mark.parametrize("name", EXAMPLES)
def test_it_fires_and_its_near_miss_does_not(name, tmp_path_factory, monkeypatch, own_cache, busy_port):
    assert fires_in(tmp_path_factory.mktemp("fires"), name, EXAMPLES[name], monkeypatch)
    assert not fires_in(tmp_path_factory.mktemp("miss"), name, near_miss(EXAMPLES[name]), monkeypatch)
