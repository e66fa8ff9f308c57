import json

import pytest
from helpers import codes, dry

pytestmark = pytest.mark.usefixtures("own_cache")
H100 = "platform=cuda platform.device=H100 versions.vllm=0.30.0 engine.max_model_len=8192"
LORA = "+engine.args.enable-lora=true"
SPECULATION = "+engine.args.speculative-config"
# Llama-3.2-1B, which has 1,235,814,400 parameters.
SMALL = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "tie_word_embeddings": True}


def gib(parameters):
    return pytest.approx(parameters * 2 / 2**30, rel=0.01)


@pytest.fixture
def drafting(tmp_path, model, llama):
    def overrides(name, config, more=""):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(json.dumps(config))
        tokens = f"{SPECULATION}.num_speculative_tokens=3"
        return f"{model(llama)} {H100} {SPECULATION}.model={tmp_path / name} {tokens} {more}"

    return overrides


def test_every_slot_is_an_adapter_of_the_largest_rank_on_every_linear_layer(model, llama):
    """PEFT counts 41,943,040 parameters for rank 16 on Llama-3.1-8B."""
    assert "adapters" not in dry(f"{model(llama)} {H100}").launch.memory.components
    assert dry(f"{model(llama)} {H100} {LORA}").launch.memory.components["adapters"] == gib(41_943_040)
    many = (
        f"{model(llama)} {H100} {LORA} +engine.args.max-loras=8 +engine.args.max-lora-rank=64 parallel.tp=2"
    )
    half = gib(41_943_040 * 8 * 4 / 2)
    assert dry(f"{many} +engine.args.fully-sharded-loras=true").launch.memory.components["adapters"] == half
    assert dry(many).launch.memory.components["adapters"] > half.expected * 1.3


def test_slots_that_cannot_fit_are_refused_unless_few_layers_may_have_them(model, llama):
    launch = f"{model(llama)} {H100} {LORA} +engine.args.max-loras=64 +engine.args.max-lora-rank=512"
    assert codes(dry(launch)) == {"memory-weights"}
    assert not codes(dry(f"{launch} +engine.args.lora-target-modules=[o_proj]"))


def test_a_draft_model_adds_its_weights_and_its_cache(drafting, llama):
    memory = dry(drafting("small", llama | SMALL)).launch.memory
    assert memory.components["draft"] == gib(1_235_814_400)
    assert memory.kv_bytes_per_token == (128 + 32) * 1024


def test_a_draft_that_does_not_fit_beside_the_model_is_refused(drafting, llama):
    assert codes(dry(drafting("twin", llama, "platform.device=L4"))) == {"memory-weights"}


def test_eagle3_shares_the_embeddings(drafting, llama):
    """Its checkpoint for Llama-3.1-8B has 425 million parameters."""
    config = llama | {"num_hidden_layers": 1, "draft_vocab_size": 32000}
    memory = dry(drafting("head", config, f"{SPECULATION}.method=eagle3")).launch.memory
    assert memory.components["draft"] == pytest.approx(425e6 * 2 / 2**30, rel=0.12)
    assert memory.kv_bytes_per_token == (128 + 4) * 1024


def test_mtp_is_one_more_layer_and_lookups_are_free():
    launch = f"model=deepseek-r1 platform=cuda parallel=tp8 {SPECULATION}.num_speculative_tokens=1"
    plain, mtp = (dry(f"{launch} {SPECULATION}.method={name}").launch.memory for name in ("ngram", "mtp"))
    assert "draft" not in plain.components
    assert mtp.components["draft"] == pytest.approx(plain.components["experts"] / 58, rel=0.2)
    assert mtp.kv_bytes_per_token == pytest.approx(plain.kv_bytes_per_token * 62 / 61)


def test_a_draft_that_is_not_found_is_a_stated_guess(model, llama):
    unknown = f"{SPECULATION}.model=some/eagle3 {SPECULATION}.num_speculative_tokens=3"
    plain, guessed = (dry(f"{model(llama)} {H100} {more}").launch.memory for more in ("", unknown))
    assert guessed.total_gib > plain.total_gib
    assert guessed.demands[0].least_gib == plain.demands[0].least_gib
    assert "a draft of one layer" in guessed.assumptions[-1]
