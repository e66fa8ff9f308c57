"""Reading and writing engine flags by release."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from launcher.backends.shared.flags import parse_flags, render_flags
from launcher.facts.flags import flag_table


def tables(*releases):
    return [flag_table(engine, Version(number)) for engine, number in map(str.split, releases)]


@pytest.mark.parametrize(
    ("asked", "release", "exact"),
    [
        ("0.30", "0.30.0", True),
        ("0.11.0+empty", "0.11.0", True),
        ("0.8.5.post1", "0.8.5.post1", True),
        ("0.11.1rc2.dev5", "0.11.1", False),
        ("0.23.7", "0.23.0", True),
        ("0.1.0", "0.5.2", False),
    ],
)
def test_the_nearest_table_stands_for_a_release(asked, release, exact):
    table = flag_table("vllm", Version(asked))
    assert (str(table.release), table.exact) == (release, exact)


@pytest.mark.parametrize(
    ("release", "words", "args"),
    [
        (
            "vllm 0.30.0",
            "-tp=2 --max_model_len 32K -qawq",
            {"tensor-parallel-size": 2, "max-model-len": 32768, "quantization": "awq"},
        ),
        (
            "vllm 0.30.0",
            "--gpu-memory-util .5 --no-enable-prefix-caching",
            {"gpu-memory-utilization": 0.5, "enable-prefix-caching": False},
        ),
        ("vllm 0.35.0", "--disable-prefix-caching", {"enable-prefix-caching": False}),
        (
            "vllm 0.30.0",
            """-cc.a_b 1 -cc '{"lost": 1}' -cc.c+=x,y""",
            {"compilation-config": {"a_b": 1, "c": ["x", "y"]}},
        ),
        (
            "vllm 0.30.0",
            """--kv-transfer-config '{"n": 80m, "s": "80m"}'""",
            {"kv-transfer-config": {"n": 80_000_000, "s": "80m"}},
        ),
        ("vllm 0.30.0", "-O3", {"optimization-level": "3"}),
        ("vllm 0.11.1", "-O3", {"compilation-config": {"mode": 3}}),
        (
            "vllm 0.11.0",
            "-O 3 -O.cudagraph_mode=FULL",
            {"compilation-config": {"level": 3, "cudagraph_mode": "FULL"}},
        ),
        (
            "vllm 0.8.5",
            "-O3 --limit-mm-per-prompt image=2",
            {"compilation-config": "3", "limit-mm-per-prompt": "image=2"},
        ),
        ("vllm 0.6.3", "--enable-chunked-prefill False", {"enable-chunked-prefill": False}),
        (
            "vllm 0.30.0",
            "--my_flag a b -z --seed x --port",
            {"my_flag": ["a", "b"], "-z": True, "seed": "x", "port": True},
        ),
        ("vllm 0.30.0", "--enforce-eager=true --max 1", {"enforce-eager": "true", "max": "1"}),
        ("vllm_omni 0.30.0", "--usp 2 --no-guardrails", {"ulysses-degree": 2, "no-guardrails": True}),
        ("xfuser 0.7.0", "--ring-degree 2 --prompt a 'b c'", {"ring-degree": 2, "prompt": ["a", "b c"]}),
    ],
)
def test_flags_are_read_as_that_release_reads_them(release, words, args):
    known = tables(release)
    assert parse_flags(["model", *shlex.split(words)], known) == (["model"], args)
    assert parse_flags(render_flags(args, known), known) == ([], args)


def test_flags_are_spelt_for_the_engine_and_release():
    args = {"enable_prefix_caching": False, "seed": -1, "port": None}
    assert render_flags(args, tables("vllm 0.30.0")) == ["--no-enable-prefix-caching", "--seed=-1"]
    assert render_flags(args, tables("vllm 0.6.0")) == ["--seed=-1"]
    args = {"ring-degree": 2, "use-resolution-binning": False}
    assert render_flags(args, tables("xfuser 0.7.0")) == ["--ring_degree", "2", "--no_use_resolution_binning"]


WORDS = st.sampled_from(
    shlex.split(
        """-tp --tensor-par -O -O3 -O.level=1 -cc -cc.a.b -cc.a+ --compilation_config --hf-overrides.x=1
        --enforce-eager --no-enforce-eager --enforce-eager=x --no-enforce-eager=x
        --served-model-name --hf-token -q
        --middleware --max-model-len --enable-chunked-prefill --allowed-origins --unknown --un_known=-a
        -z --a.b
        --usp --prompt --ring_degree --gpu-memory-utilization 1 -1 -.5 2k 1e999 nan auto false None '' - 'a b'
        '-a b' '{"a": {"b": 1}}' '[1]' '{' '"s"' 中文"""
    )
)
RELEASES = [["vllm 0.6.3"], ["vllm 0.11.0"], ["vllm 0.30.0", "vllm_omni 0.30.0"], ["xdit 0.7.0"]]


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(WORDS, max_size=8), st.sampled_from(RELEASES))
def test_what_was_read_is_written_so_that_it_reads_the_same(words, releases):
    known = tables(*releases)
    args = parse_flags(words, known)[1]
    assert parse_flags(render_flags(args, known), known) == ([], args)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(WORDS | st.text(max_size=6) | st.just("[" * 5000), max_size=8), st.sampled_from(RELEASES))
def test_no_words_crash_the_parser(words, releases):
    positionals, args = parse_flags(words, tables(*releases))
    assert len(positionals) + len(args) <= len(words)
