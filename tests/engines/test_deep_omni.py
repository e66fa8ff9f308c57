"""--deep on the real vLLM-Omni 0.30, with pretended NVIDIA devices."""

import pytest

from launcher import api
from launcher.core.tables import WORKERS
from launcher.facts.deep.worker import keeping_workers

GIB = 2**30
QWEN3_OMNI = "Qwen/Qwen3-Omni-30B-A3B-Instruct"


@pytest.fixture(scope="module")
def machine(engines, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, keeping_workers():
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        python = engines["vllm-0.30"].python
        yield f"engine.python={python}", "platform=cuda", "platform.device=H100", "platform.devices=8"


@pytest.fixture
def deep(machine):
    return lambda *words: api.plan("backend=vllm-omni", *machine, *words, deep=True)


@pytest.fixture
def pasted(machine):
    return lambda script: api.check(script, *machine, deep=True)[0]


def errors(run):
    return {finding.code: finding for finding in run.findings if finding.severity == "error"}


def test_each_stage_is_built_with_its_own_settings_and_the_memory_takes_its_bytes(deep):
    run = deep("model=qwen3-omni", "stages.thinker.tp=2")
    check = run.engine_check
    assert check.status == "passed"
    thinker, talker, vocoder = (size / GIB for size in check.weights.values())
    # 31.7, 3.3 and 0.2 billion parameters, at 16 bits.
    assert (thinker, talker, vocoder) == pytest.approx((59.08 / 2, 6.19, 0.40), rel=0.01)
    assert run.launch.memory.first_stage.weights_gib == pytest.approx(check.weights_gib, abs=0.002)


def test_a_stages_refusal_names_it_and_the_fix_is_that_stages(deep):
    refusal = errors(deep("model=qwen3-omni", "+stages.talker.args.attention_backend=FLASHMLA"))
    assert "stage 1: ValueError: Selected backend" in refusal["engine-refused"].message
    assert refusal["engine-refused"].overrides == ("~stages.talker.args.attention_backend",)


def test_rules_still_refuse_a_device_and_a_stage_that_the_engine_lets_pass(pasted):
    stages = "[{stage_id: 0, devices: '99'}, {stage_id: 1, devices: '1'}, {stage_id: 2}, {stage_id: 7}]"
    script = f"cat > mine.yaml <<EOF\nstages: {stages}\nEOF\nCUDA_VISIBLE_DEVICES=0,1 vllm serve {QWEN3_OMNI}"
    run = pasted(f"{script} --omni --deploy-config mine.yaml")
    assert run.engine_check.status == "passed"
    assert {"omni-stage-id", "omni-stage-visible"} <= errors(run).keys()


@pytest.mark.parametrize(
    ("flags", "code"),
    [("Qwen/Qwen-Image --usp 5", "ulysses-heads"), ("FLUX.1-dev --usp 2", "omni-axis-ignored")],
)
def test_rules_still_refuse_a_split_that_the_engine_lets_pass(pasted, flags, code):
    run = pasted(f"vllm serve {flags} --omni")
    assert run.engine_check.status == "passed"
    assert code in errors(run)


@pytest.mark.parametrize(
    ("flags", "passed", "words"),
    [
        ("Qwen/Qwen-Image --nope 3", (), "unrecognized arguments: --nope"),
        ("Qwen/Qwen-Image --max-lora-rank 16", ("parser",), "Unknown diffusion config field"),
        ("FLUX.1-dev -tp 3", ("parser", "config"), "is not divisible by 3"),
    ],
)
def test_a_pasted_command_is_refused_in_the_engines_words(pasted, flags, passed, words):
    check = pasted(f"vllm serve {flags} --omni").engine_check
    assert (check.status, check.passed) == ("refused", passed)
    assert words in check.message


def test_a_diffusion_stage_is_split_and_the_memory_takes_its_bytes(deep):
    run = deep("model=flux", "parallel.tp=2")
    parts = run.engine_check.parts
    assert parts["text_encoder_2"] == pytest.approx(4_762_310_656, rel=0.001)  # half of T5-XXL at 16 bits
    assert run.launch.memory.components["transformer"] == round(parts["transformer"] / GIB, 3)


def test_another_models_config_is_not_judged(deep):
    check = deep("model=qwen3-omni", "model.path=/elsewhere/omni-awq", "engine.quantization=awq").engine_check
    assert (check.status, check.passed, check.weights) == ("inconclusive", ("parser",), {})


def test_a_command_that_cannot_be_stopped_at_its_plans_gets_its_config_checked(pasted):
    master = "--omni-master-address 127.0.0.1 --omni-master-port 26001"
    check = pasted(f"vllm serve {QWEN3_OMNI} --omni --headless --stage-id 1 {master}").engine_check
    assert (check.status, check.passed) == ("inconclusive", ("parser", "config"))


def test_a_pipelines_checkpoint_goes_through_the_engines_loader(deep, tmp_path, monkeypatch):
    from safetensors.torch import load_file, save_file

    monkeypatch.syspath_prepend(WORKERS)
    import miniatures

    miniatures.build("qwen-image", heads=2).save_pretrained(tmp_path)
    words = ("model=qwen-image", f"model.path={tmp_path}")
    assert deep(*words, "parallel.tp=2").engine_check.passed[-1] == "checkpoint"
    file = tmp_path / "transformer/diffusion_pytorch_model.safetensors"
    save_file({name: one.clone() for name, one in load_file(file).items() if name != "img_in.weight"}, file)
    check = deep(*words).engine_check
    assert check.status == "refused"
    assert "transformer.img_in.weight" in check.message
