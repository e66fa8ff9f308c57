"""Text keeps its spelling, a number stays a number, and a preset can be built on."""

import json
import subprocess

import pytest
from helpers import dry, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.config.compose import config_of, expand, groups
from launcher.config.overrides import as_typed, override_text
from launcher.config.schema import to_spec

ODD = ["1.10", "1234e56", "1234e567", "010", "1_000", "1e3", "+1", "0x1F", "10:00", "off", "NO", "2026-01-02"]
GLOBAL = "# @package _global_\n"


def specs(*words, folder=None, sweep=False):
    return [to_spec(config_of(point)) for point in expand(words, [folder] if folder else [], sweep)]


@pytest.fixture
def own(tmp_path):
    def composed(files, *words):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / f"{name}.yaml").write_text(text)
        return specs(*words, folder=tmp_path)[0]

    return composed


@pytest.mark.parametrize("text", ODD)
def test_a_text_flag_is_planned_as_typed(text):
    words = f"model=smollm2 platform=cuda +engine.args.served-model-name={text} +engine.args.revision={text}"
    plan = plan_of(dry(words))
    argv = plan.processes[0].argv
    assert argv[argv.index("--revision") + 1] == plan.server.model == text


@pytest.mark.parametrize("text", ODD)
def test_text_inside_a_list_or_map_keeps_its_spelling(text):
    (spec,) = specs(
        f"+engine.args.served-model-name=[a,{text}]",
        f"env={{A:{text},B:1.50}}",
        f"+engine.args.speculative-config={{revision:{text},num_speculative_tokens:3}}",
        f"slurm.options.comment={text}",
    )
    assert spec.engine.args["served-model-name"] == ["a", text]
    assert spec.engine.args["speculative-config"] == {"revision": text, "num_speculative_tokens": 3}
    assert (spec.env, spec.slurm.options) == ({"A": text, "B": "1.50"}, {"comment": text})


@pytest.mark.parametrize("values", ["1.10,1.20", "choice(1.10, 1.20)"])
def test_a_sweep_keeps_its_spelling(values):
    swept = specs(f"+engine.args.revision={values}", sweep=True)
    assert [spec.engine.args["revision"] for spec in swept] == ["1.10", "1.20"]


def test_json_keeps_its_spelling():
    assert specs('env={"A":1.10,"B":true}')[0].env == {"A": "1.10", "B": "true"}


@pytest.mark.parametrize("text", ODD)
def test_text_in_a_file_keeps_its_spelling(own, text):
    settings = (
        f"env:\n  A: {text}\nslurm:\n  time: {text}\nengine:\n  args:\n    revision: {text}\n"
        f"stages:\n  thinker:\n    args:\n      env:\n        A: {text}\nversions: {{vllm: 0.30}}\n"
    )
    spec = own({"site/lab": GLOBAL + settings, "model/mine": f"path: {text}"}, "+site=lab", "model=mine")
    staged = spec.stages["thinker"].args["env"]["A"]
    assert {spec.env["A"], spec.slurm.time, spec.engine.args["revision"], spec.model.path, staged} == {text}
    assert spec.versions.vllm == "0.30"


def test_numbers_and_switches_stay_what_they_are(own):
    settings = (
        "engine:\n  args: {gpu-memory-utilization: 0.90, enforce-eager: yes, true_cfg_scale: 4.50}\n"
        "slurm: {detach: on, options: {exclusive: yes, time-min: 10:00}}\nimage: {seed: 1_000}\n"
    )
    spec = own({"site/lab": GLOBAL + settings}, "+site=lab", "+engine.args.eta=0.10")
    assert json.dumps(spec.engine.args) == '{"enforce-eager": true, "true-cfg-scale": 4.5, "eta": 0.1}'
    assert (spec.engine.memory_fraction, spec.slurm.detach, spec.image.seed) == (0.9, True, 1000)
    assert spec.slurm.options == {"exclusive": True, "time-min": "10:00"}


@pytest.mark.parametrize("header", ["", GLOBAL])
@pytest.mark.parametrize("group", ["model", "platform", "parallel"])
def test_every_preset_can_be_built_on(own, group, header):
    presets = groups()[group]
    files = {f"{group}/my-{name}": f"{header}defaults: [{name}, _self_]\n" for name in presets}
    for name in presets:
        for platform in ("platform=npu", "platform=cuda"):
            assert own(files, platform, f"{group}=my-{name}") == specs(platform, f"{group}={name}")[0]


def test_a_models_own_settings_win_over_its_parents_for_the_platform(own):
    files = {
        "model/child": GLOBAL + "defaults: [deepseek-r1, _self_]\nengine: {max_model_len: 8192}",
        "model/grandchild": GLOBAL + "defaults: [child, _self_]",
        "model_platform/grandchild_npu": GLOBAL + "engine: {memory_fraction: 0.8}",
    }
    engine = own(files, "model=grandchild", "platform=npu").engine
    assert (engine.quantization, engine.max_model_len, engine.memory_fraction) == ("ascend", 8192, 0.8)


@given(st.lists(st.text("a'\",:=$`! \\\n", max_size=6), min_size=1, max_size=3))
@settings(max_examples=40)
def test_printed_overrides_reach_the_command_as_they_were(words):
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {as_typed(words)}"], text=True)
    assert printed.split("\0")[:-1] == words


def test_hydras_quotes_are_printed_inside_double_ones():
    assert as_typed([override_text("env.X", "2,3")]) == "\"+env.X='2,3'\""
