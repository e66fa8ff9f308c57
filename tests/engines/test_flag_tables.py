"""The generated tables, and our reading of flags, against the real parsers."""

import json
import random
import shlex

import pytest
from helpers import check, codes
from packaging.version import Version

from launcher.backends.shared.flags import options_of, parse_flags, render_flags
from launcher.core.tables import table as data_table
from launcher.facts.flags import flag_table

NUMBER_TYPES = {"int": "int", "float": "float", "human_readable_int": "size"}


def differences(tables, real):
    ours, found = options_of(tables), []
    real = {option.replace("_", "-"): action for option, action in real.items()}
    assert ours.keys() == real.keys()
    for option, flag in ours.items():
        action = real[option]
        count = 0 if flag.kind == "switch" else None if flag.count in ("1", "append") else flag.count
        choices_are_complete = not flag.choices or set(action["choices"] or "?") - {"None"} <= set(
            flag.choices
        )
        kind = NUMBER_TYPES.get(action["type"], flag.kind)
        too_strict = action["type"] == "str" and flag.kind not in ("text", "json_or_text")
        if count != action["nargs"] or not choices_are_complete or kind != flag.kind or too_strict:
            found.append((flag, action))
    return found


def test_vllm_table(vllm_judge):
    table, real = flag_table("vllm", Version(vllm_judge.version)), vllm_judge.facts()
    assert table.exact
    assert not differences([table], real["options"])
    for catalogue in ("tool_parsers", "reasoning_parsers", "quantizations", "architectures"):
        # Beside 0.30 Omni is installed, and registers names of its own.
        has_plugin = vllm_judge.version == "0.30.0" and catalogue in ("reasoning_parsers", "architectures")
        ours, theirs = set(table.names(catalogue)), set(real[catalogue])
        assert ours < theirs if has_plugin else ours == theirs


def test_omni_table(omni_judge):
    tables = [flag_table(engine, Version("0.30.0")) for engine in ("vllm", "vllm_omni")]
    assert not differences(tables, omni_judge.facts()["options"])


@pytest.mark.parametrize(("engine", "key"), [("xfuser", "options"), ("xdit", "runner_options")])
def test_xfuser_tables(xfuser_judge, engine, key):
    assert not differences([flag_table(engine, Version("0.7.0"))], xfuser_judge.facts()[key])


@pytest.mark.parametrize(
    "flags",
    [
        "-tp=2 --pipeline_parallel_size 2 --max-model-len 25.6k --max-num-batched-tokens 2K -O1 -qfp8",
        "--tensor-par 2 --gpu-memory-util .5 --no-enable-prefix-caching --enforce-eager --max-model-len auto",
        """-cc '{"mode": 0}' -cc.cudagraph_mode=NONE -cc.custom_ops+ +a,-b -cc.custom_ops+=none""",
        """--hf_overrides.a_b.c 1 --hf-overrides.a_b.d '"1"' --limit-mm-per-prompt '{"image": 2}' -O 3""",
        """--served-model-name a b --middleware a.b --middleware c.d --allowed-origins '["x"]' --seed -1""",
        "--hf-token --quantization None -tp 2 -tp 4 --chat-template '- {{ x }}'",
    ],
)
def test_the_real_parser_reads_our_spelling_as_it_reads_the_original(vllm_judge, flags):
    tables, words = [flag_table("vllm", Version(vllm_judge.version))], shlex.split(flags)
    positionals, args = parse_flags(words, tables)
    original = vllm_judge(["m", *words], parse_only=True)
    assert original.accepted, original.error
    assert not positionals
    assert all(tables[0].get(name) for name in args)
    assert vllm_judge(["m", *render_flags(args, tables)], parse_only=True).args == original.args


WORDS = ["1", "1.5", "2k", "word", "None", '{"no_such_key": 1}', "{}"]


def test_every_value_that_we_refuse_the_real_parser_refuses(vllm_judge, tiny_model):
    table, chance, refused = flag_table("vllm", Version(vllm_judge.version)), random.Random(0), 0
    for option in table.options.keys() - {"-h", "--help", "--model", "--config"}:
        chance.seed(option)
        words = chance.choice([[option], [option[:-2], "1"], *([f"{option}={word}"] for word in WORDS)])
        script = shlex.join(["vllm", "serve", str(tiny_model), *words])
        judgement = check(script, f"platform=cuda versions.vllm={vllm_judge.version}")
        if any(code.startswith("flag-") for code in codes(judgement)):
            refused += 1
            assert not vllm_judge(["m", *words], model=tiny_model).accepted, words
    assert refused > 200


def test_replacements_exist(vllm_judge):
    table = flag_table("vllm", Version(vllm_judge.version))
    for advice in data_table("vllm/flag_replacements").values():
        name, _, key = advice.get("to", "help").partition(".")
        assert key in ("", *table.get(name).keys) or not table.get(name).keys


def test_the_replacement_of_rope_scaling_lengthens_the_context(vllm_judge, tiny_model):
    scaling = {"rope_type": "linear", "factor": 4.0}
    argv = ["m", "--max-model-len", "8192"]
    assert not vllm_judge(argv, model=tiny_model).accepted
    moved = f"--{data_table('vllm/flag_replacements')['rope-scaling']['to']}={json.dumps(scaling)}"
    verdict = vllm_judge([*argv, moved], model=tiny_model)
    assert verdict.accepted, verdict.error
