"""Adapters, drafts and the other files that a launch names."""

import json
import shlex

import pytest
from helpers import check, codes, finding
from helpers import dry as dry_run
from weight_files import POINTER, WHOLE, adapter, write

pytestmark = pytest.mark.usefixtures("own_cache")
H200 = "platform=cuda platform.device=H200"
CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
QWEN = {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2", "vocab_size": 151936}


@pytest.fixture
def served(tmp_path, llama, monkeypatch):
    """Judges `vllm serve` of a model in the working folder, with more flags."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "base", {"config.json": llama, "model.safetensors": WHOLE})

    def judged(flags, release="0.35.0", model=tmp_path / "base", before=""):
        return check(f"{before}vllm serve {model} {flags}", f"{H200} versions.vllm={release}")

    return judged


def severity(judgement, code):
    return next((one.severity for one in judgement.findings if one.code == code), None)


def lora(entry):
    return f"--enable-lora --lora-modules {shlex.quote(entry)}"


def drafting(**config):
    return f"--speculative-config {shlex.quote(json.dumps({'num_speculative_tokens': 3} | config))}"


@pytest.mark.parametrize(
    ("files", "code", "cause"),
    [
        ({}, "adapter-files", "does not exist"),
        ({"checkpoint-5/adapter_config.json": {}}, "adapter-files", "there is one in"),
        (adapter() | {CONFIG: b"{"}, "adapter-files", "not valid JSON"),
        (adapter() | {WEIGHTS: None}, "adapter-files", f"no {WEIGHTS}"),
        (adapter() | {WEIGHTS: POINTER}, "adapter-files", "Git LFS pointer"),
        (adapter(64), "adapter-rank", "rank 64, above the default --max-lora-rank of 16"),
        (adapter(rank_pattern={"v_proj": 32}), "adapter-rank", "rank 32"),
        (adapter(32, r=8), "adapter-rank", "rank 32"),
        (adapter(use_dora=True), "adapter-unsupported", "use_dora"),
        (adapter(bias="all"), "adapter-unsupported", "bias='all'"),
        (adapter(r="8"), "adapter-unsupported", "r='8'"),
        (adapter(r=64.0), "adapter-rank", "rank 64"),
        (adapter(modules_to_save=["lm_head"]), "adapter-unsupported", "modules_to_save"),
        (adapter(init_lora_weights="pissa"), "adapter-unsupported", "pissa"),
        (adapter() | {CONFIG: {"peft_type": "IA3"}}, "adapter-unsupported", "no LoRA adapter"),
        (adapter(inputs=3072), "adapter-mismatch", "has 3072 inputs, and the model's has 4096"),
        (adapter(outputs=4096), "adapter-mismatch", "has 4096 outputs, and the model's has 1024"),
        (adapter(more={"base_model.model.lm_head.weight": [2, 2]}), "adapter-mismatch", "no LoRA matrix"),
    ],
)
def test_a_bad_adapter_is_refused(served, tmp_path, files, code, cause):
    judgement = served(lora(f"mine={write(tmp_path / 'tuned', files)}"))
    assert codes(judgement) == {code}
    assert cause in finding(judgement, code).message


@pytest.mark.parametrize(
    ("files", "release"),
    [
        (adapter(16, bias="none", use_dora=False, modules_to_save=None, rank_pattern={}), "0.35.0"),
        (adapter() | {WEIGHTS: None, "adapter_model.bin": b"\x80\x02"}, "0.35.0"),
        (adapter(more={"base_model.model.lm_head.base_layer.weight": [2, 2]}), "0.35.0"),
        (adapter(more={"base_model.model.visual.layers.0.mlp.up_proj.lora_A.weight": [8, 5]}), "0.35.0"),
        (adapter(modules_to_save=["score"]), "0.35.0"),
        (adapter(init_lora_weights="pissa", rank_pattern={"unused": 64}), "0.30.0"),
    ],
)
def test_a_good_adapter_passes(served, tmp_path, files, release):
    assert served(lora(f"mine={write(tmp_path / 'tuned', files)}"), release).verdict == "accept"


def test_doubts_about_an_adapter_are_warnings(served, tmp_path):
    marked = adapter() | {CONFIG: b"\xef\xbb\xbf" + json.dumps(adapter()[CONFIG]).encode()}
    assert severity(served(lora(f"a={write(tmp_path / 'a', marked)}")), "adapter-files") == "warning"
    assert (
        severity(served(lora(f"b={write(tmp_path / 'b', adapter(layer=40))}")), "adapter-mismatch")
        == "warning"
    )


@pytest.mark.parametrize(
    "flags",
    [
        lora("mine=tuned"),
        lora('{"name": "mine", "path": "./tuned", "base_model_name": "base"}'),
        f"{lora('small=small')} mine=tuned",
        lora("mine=own/tuned"),
    ],
)
def test_every_spelling_gets_the_next_allowed_rank(served, tmp_path, flags):
    write(tmp_path / "small", adapter(32))
    for folder in ("tuned", "hf/hub/models--own--tuned/snapshots/main"):
        write(tmp_path / folder, adapter(48))
    (override,) = finding(served(flags), "adapter-rank").overrides
    assert override.endswith("engine.args.max-lora-rank=64")
    assert not codes(served(f"{flags} --max-lora-rank 64"))


@pytest.mark.parametrize(
    "entry", ["./tuned", "a=one,b=two", '{"name": "a"}', '{"name": "a", "path": "b", "r": 8}']
)
def test_an_entry_that_the_parser_refuses(served, entry):
    assert codes(served(lora(entry))) == {"adapter-entry"}


def test_the_adapters_of_a_modality_are_checked_too(served, tmp_path):
    write(tmp_path / "tuned", adapter(48))
    assert "adapter-rank" in codes(served("""--enable-lora --default-mm-loras '{"image": "tuned"}'"""))


def test_a_config_may_give_adapters_as_maps(served, tmp_path):
    write(tmp_path / "tuned", adapter(64))
    given = [*H200.split(), "model=hf", "model.path=base", "+engine.args.enable-lora=true"]
    judgement = dry_run([*given, "+engine.args.lora-modules=[{name: mine, path: tuned}]"])
    assert codes(judgement) == {"adapter-rank"}


@pytest.mark.parametrize(
    ("flags", "code", "expected"),
    [
        ("--chat-template /no/such.jinja", "chat-template", "error"),
        ("--chat-template chatml", "chat-template", "error"),
        ("--chat-template base", "chat-template", "error"),
        ("--chat-template base/config.json", "chat-template", None),
        ("--chat-template '{{ messages }}'", "chat-template", None),
        ("--chat-template template_chatml.jinja", "chat-template", None),
        ('--chat-template "$TEMPLATE"', "chat-template", None),
        ("--tokenizer /no/such", "tokenizer-files", "error"),
        ("--tokenizer /no/such --skip-tokenizer-init", "tokenizer-files", None),
        ("--tokenizer own/words", "tokenizer-files", None),
        (
            "--tool-parser-plugin no.py --enable-auto-tool-choice --tool-call-parser my",
            "parser-plugin",
            "error",
        ),
        (
            "--tool-parser-plugin no.py --enable-auto-tool-choice --tool-call-parser hermes",
            "parser-plugin",
            "warning",
        ),
        ("--reasoning-parser-plugin /no/such.py --reasoning-parser my", "parser-plugin", "error"),
        ("--reasoning-parser-plugin my.module --reasoning-parser my", "parser-plugin", None),
        ("--ssl-certfile /no/cert.pem --ssl-keyfile /no/key.pem", "certificate-files", "error"),
        (drafting(model="/no/such/draft"), "draft-files", "error"),
        (drafting(model="own/draft"), "draft-files", "note"),
        (drafting(model="ngram"), "draft-files", None),
    ],
)
def test_a_named_file_must_exist(served, flags, code, expected):
    assert severity(served(flags), code) == expected


def test_a_tokenizer_that_is_a_pointer(served, tmp_path):
    write(tmp_path / "base", {"tokenizer.json": POINTER})
    assert codes(served("")) == {"tokenizer-files"}
    assert not codes(served("--tokenizer own/words"))


def test_a_missing_file_refuses_only_where_the_launch_uses_this_disk(served, tmp_path):
    flag = "--chat-template /no/such.jinja"
    assert severity(served(flag, model="own/model"), "chat-template") == "warning"
    assert severity(served(flag, before="wget -P /no $URL\n"), "chat-template") == "warning"
    assert severity(served(flag, model="/elsewhere/model"), "chat-template") == "note"
    assert severity(served(flag, before="ssh node "), "chat-template") == "note"
    launch = f"model=smollm2 {H200} +engine.args.chat-template="
    assert severity(dry_run(f"{launch}/no/such.jinja"), "chat-template") == "warning"
    assert severity(dry_run(f"{launch}/no/such.jinja", "run"), "chat-template") == "error"
    assert severity(dry_run(f"{launch}{tmp_path}/such.jinja"), "chat-template") == "error"
    assert severity(dry_run(f"{launch}such.jinja scheduler=slurm"), "chat-template") == "warning"
    assert severity(dry_run(f"{launch}such.jinja scheduler=kubernetes"), "chat-template") == "note"


@pytest.mark.parametrize(
    "flags", [drafting(method="eagle3"), drafting(), "--spec-method eagle --spec-tokens 2"]
)
def test_a_method_that_needs_a_model(served, flags):
    judgement = served(flags)
    assert codes(judgement) == {"draft-missing"}
    assert finding(judgement, "draft-missing").overrides


def test_a_draft_that_comes_with_the_model(served, tmp_path, llama):
    write(tmp_path / "base", {"eagle3/config.json": llama})
    assert not codes(served(drafting(method="eagle3")))
    assert codes(served(drafting(method="eagle3"), "0.30.0")) == {"draft-missing"}
    both = write(tmp_path / "both", {"config.json": {"speculators_config": {"algorithm": "eagle3"}}})
    assert severity(served(drafting(), "0.30.0", both), "draft-missing") is None


@pytest.mark.parametrize(
    ("changes", "config", "expected"),
    [
        ({"hidden_size": 2048}, {}, None),
        (QWEN, {}, "error"),
        (QWEN, {"method": "draft_model"}, "error"),
        (QWEN, {"use_heterogeneous_vocab": True}, None),
        ({"draft_vocab_size": 32000}, {"method": "eagle3"}, None),
        ({"vocab_size": 32000}, {"method": "eagle"}, "warning"),
        ({"hidden_size": 8192}, {"method": "eagle3"}, "error"),
        ({"hidden_size": 6144, "target_hidden_size": 4096}, {"method": "eagle3"}, None),
        ({"model_type": "medusa", "vocab_size": 32001}, {}, None),
    ],
)
def test_a_draft_must_suit_the_model(served, tmp_path, llama, changes, config, expected):
    write(tmp_path / "small", {"config.json": llama | {"num_hidden_layers": 1} | changes})
    assert severity(served(drafting(model="./small", **config), "0.30.0"), "draft-mismatch") == expected


def test_a_drafts_weights_are_checked_like_the_models(served, tmp_path, llama):
    write(tmp_path / "small", {"config.json": llama, "model.safetensors": WHOLE[:-1]})
    assert codes(served(drafting(model="./small"))) == {"draft-files"}
