"""A secret reaches the engine of its own launch, and nothing else."""

import json
import subprocess
import sys

import pytest
from helpers import codes, dry, finding, plan_of

from launcher.config.compose import expand
from launcher.config.overrides import without_secrets
from launcher.core.call import one_call
from launcher.core.errors import UsageError
from launcher.core.secrets import child_env, revealed, scrub
from launcher.diagnose import diagnose
from launcher.judge import Policy, case_for, judge
from launcher.runs.records import asked
from launcher.runs.run import planned

LLM = ["model=smollm2", "platform=cuda"]
KEY = "zq7"  # too short to be found by its value, so only its place can give it away


@pytest.fixture(autouse=True)
def exported(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", KEY)
    monkeypatch.setenv("X", KEY)
    with one_call():
        yield


def all_that_is_shown(*words, folders=()):
    try:
        judged = [judge(case_for(point, {}), Policy()) for point in expand([*LLM, *words], folders)]
    except UsageError as refusal:
        return scrub(str(refusal))
    return json.dumps([[planned(one).entry(), asked(one), *map(without_secrets, words)] for one in judged])


@pytest.mark.parametrize(
    ("word", "variable", "value"),
    [
        ("env={HF_TOKEN:zq7,A:1}", "HF_TOKEN", KEY),
        ('env={"HF_TOKEN":"zq7"}', "HF_TOKEN", KEY),
        ("engine.args={api_key:zq7}", "VLLM_API_KEY", KEY),
        ("+engine.args.hf-tok=zq7", "HF_TOKEN", KEY),
        ("engine={args:{hf-token:zq7}}", "HF_TOKEN", KEY),
        ("+engine.args.api-key=${oc.env:X}", "VLLM_API_KEY", KEY),
        ("+env.COPY=${oc.env:HF_TOKEN}", "COPY", KEY),
        ("+env.HEADER=key ${oc.env:HF_TOKEN}", "HEADER", "key zq7"),
        ("+env.PROXY=http://me:${oc.env:X}@host", "PROXY", "http://me:zq7@host"),
        ("+env.DB_PASSWORD=a${zq7", "DB_PASSWORD", "a${zq7"),
        *(
            (f"+env.{name}=zq7", name, KEY)
            for name in ("DBPASSWORD", "MYSQL_PWD", "DB_PASS", "GITHUBTOKEN", "SECRET_KEY_BASE", "OBS_SK")
        ),
        *(
            (f"+env.SETTING={value}", "SETTING", value)
            for value in (
                "a=b,Authorization=Bearer zq7",
                "Authorization: Basic zq7",
                "https://zq7@mirror.test/simple",
                "https://me:a/zq7@mirror.test",
                "redis://:a@zq7@cache.test:6379",
                "https://store.test/model?sig=zq7",
                "host=db;Password=zq7",
                '{"api_key": "zq7"}',
                "--token zq7",
            )
        ),
    ],
)
def test_a_secret_reaches_the_engine_alone(word, variable, value, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "another")
    assert KEY not in all_that_is_shown(word)
    judged = dry([*LLM, word])
    assert child_env(revealed(plan_of(judged).processes[0].env, judged.launch.secrets))[variable] == value


@pytest.mark.parametrize(
    "word",
    [
        "slurm.setup=['hf auth login --token zq7']",
        "slurm.setup=['docker login -u me -p zq7']",
        "slurm.setup=['curl -H \"Authorization: Bearer zq7\" x']",
        "slurm.setup=['git clone https://zq7@git.test/x']",
        "slurm.setup=['export db_credentials=zq7']",
        "slurm.setup=['login ${oc.env:HF_TOKEN}']",
        "slurm.options.export='ALL,HF_TOKEN=zq7'",
        "model.name=${oc.env:HF_TOKEN}",
        "model.path=https://me:zq7@store.test/model",
        "+engine.args.served-model-name=${oc.env:HF_TOKEN}",
        "+engine.args.otlp-traces-endpoint=https://zq7@traces.test",
        "+engine.args.kv-transfer-config={extra:{password:zq7}}",
        "+engine.args.apikey=zq7",
        "+stages.thinker.args.env.HF_TOKEN=zq7",
        "+deploy.connectors.store.password=zq7",
        "env={HF_TOKEN:zq7",
        "env={HF_TOKEN:zq7},{HF_TOKEN:zq7}",
        "+env.HF_TOKEN:zq7",
        "+engine.args.watermark-config.key=zq7",
        "serve.key=zq7zq7",
    ],
)
def test_a_secret_with_no_safe_place_is_refused_unquoted(word):
    shown = all_that_is_shown(word)
    assert KEY not in shown
    assert '"planned"' not in shown


@pytest.mark.parametrize("line", ["HF_TOKEN: zq7: x", "HF_TOKEN: *zq7", "HF_TOKEN: !zq7", "A_KEY: a${zq7"])
def test_a_yaml_error_does_not_quote_a_secret(tmp_path, line):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/lab.yaml").write_text(f"# @package _global_\nenv:\n  {line}\n")
    shown = all_that_is_shown("+site=lab", folders=[tmp_path])
    assert KEY not in shown
    assert "line 3" in shown or "env.A_KEY" in shown


@pytest.mark.parametrize(
    "text",
    [
        "DBPASSWORD=zq7",
        "{'api_key': ['first', 'zq7']}",
        "vllm serve m --api-key first zq7 --port 1",
        "hf auth login --token zq7",
        "401 for https://zq7@hub.test/x",
        "headers {'Authorization': 'Bearer zq7'}",
        "password: zq7",
    ],
)
def test_a_diagnosis_does_not_quote_a_secret(tmp_path, text):
    (tmp_path / "log").write_text(f"Traceback (most recent call last):\n  File x\nValueError: bad {text}\n")
    shown = str(diagnose(tmp_path / "log"))
    assert KEY not in shown and "ValueError: bad" in shown


@pytest.mark.parametrize(
    "word",
    [
        "+env.SORT_KEY=prompt",
        "+env.HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "+env.HF_TOKEN_PATH=/run/token",
        "+env.TOKENIZERS_PARALLELISM=false",
        "+env.PLUGIN=git+https://git.test:8443/org/repo@main",
        "+env.IMAGE=docker://ubuntu:22.04@sha256:12ab",
        "+env.GOOGLE_APPLICATION_CREDENTIALS=/etc/account.json",
        "kubernetes.secret=mine",
        "slurm.setup=['hf auth login --token \"$HF_TOKEN\"','export A_KEY=$(cat key)','mkdir -p out']",
        "+engine.args.override-generation-config={eos_token:x,max_new_tokens:5}",
    ],
)
def test_what_is_no_secret_is_left_alone(word):
    shown = all_that_is_shown(word)
    assert '"planned"' in shown and "<hidden>" not in shown


@pytest.mark.parametrize("word", ["+env.HF_TOKEN=one,two", "env={HF_TOKEN:one},{HF_TOKEN:two}"])
def test_each_point_of_a_sweep_has_its_own_secret(word):
    cases = [case_for(point, {}) for point in expand([*LLM, word], sweep=True)]
    assert [case.secrets for case in cases] == [{"HF_TOKEN": "one"}, {"HF_TOKEN": "two"}]
    assert "one" not in without_secrets(word)


def test_several_keys_all_reach_the_engines_parser(tmp_path):
    judged = dry([*LLM, "+engine.args.api-key=[first-key,0123]"])
    (process,) = plan_of(judged).processes
    assert "first-key" not in str(process)
    (tmp_path / "vllm/entrypoints/cli").mkdir(parents=True)
    (tmp_path / "vllm/entrypoints/cli/main.py").write_text("import sys; print(*sys.argv[1:])")
    env = child_env(revealed(process.env, judged.launch.secrets))
    said = subprocess.check_output([sys.executable, *process.argv[1:]], cwd=tmp_path, env=env, text=True)
    assert said.startswith("serve ") and said.endswith(" --api-key first-key 0123\n")


def test_a_stray_second_key_is_not_quoted():
    shown = all_that_is_shown("+engine.args.api-key=first", KEY)
    assert KEY not in shown and "[A,B]" in shown


@pytest.mark.parametrize("separator", [" ", ":"])
def test_a_key_after_the_wrong_separator_is_not_quoted(separator):
    assert KEY not in all_that_is_shown(f"env.HF_TOKEN{separator}{KEY}")


def test_several_keys_need_a_release_that_takes_them():
    assert "several-keys" in codes(dry([*LLM, "+engine.args.api-key=[a,b]", "versions.vllm=0.10.0"]))


def test_a_later_key_replaces_all_the_earlier_ones():
    judged = dry([*LLM, "engine.args={api-key:[a,b]}", "+engine.args.api-key=c"])
    assert judged.launch.secrets == {"VLLM_API_KEY": "c"}


@pytest.mark.parametrize("ignore", [(), ("flag-malformed",)])
def test_an_ignored_finding_quotes_no_secret_either(monkeypatch, ignore):
    monkeypatch.setenv("HF_TOKEN", "an-exported-token")
    (point,) = expand([*LLM, "+engine.args.block-size=an-exported-token"])
    message = finding(judge(case_for(point, {}), Policy(ignore=ignore)), "flag-malformed").message
    assert "<hidden>" in message and "an-exported-token" not in message
