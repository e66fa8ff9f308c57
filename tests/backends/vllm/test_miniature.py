"""Which weights a rehearsal gets, and which launch it is compared with."""

import json

import pytest
from helpers import dry, plan_of

H200 = "platform=cuda platform.device=H200 platform.devices=8 rehearse=true"
FP8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
EMPTY_WEIGHTS = (2).to_bytes(8, "little") + b"{}"


def rehearsed(overrides):
    judgement = dry(f"{overrides} {H200}")
    assert judgement.verdict != "reject", judgement.findings
    return judgement.launch.server.miniature(judgement.launch), plan_of(judgement)


@pytest.mark.parametrize("whole", [False, True])
def test_the_checkpoint_is_used_only_when_it_is_whole(tmp_path, llama, whole):
    (tmp_path / "config.json").write_text(json.dumps(llama | FP8))
    for shard in (1, 2) if whole else (1,):
        (tmp_path / f"model-0000{shard}-of-00002.safetensors").write_bytes(EMPTY_WEIGHTS)
    miniature, plan = rehearsed(f"model=hf model.path={tmp_path}")
    assert miniature.real == whole and miniature.precision == "quantised"
    assert ("cannot be seeded" in str(miniature.incomparable)) != whole
    assert (f"{tmp_path}/model-*-of-00002.safetensors" in str(plan.files)) == whole


def test_the_plainest_launch_keeps_the_model_and_drops_the_means(model, llama):
    miniature, _ = rehearsed(
        f"{model(llama)} parallel.tp=2 parallel.pp=2 parallel.dp=2 engine.cudagraph_mode=PIECEWISE "
        "engine.quantization=fp8 engine.dtype=float16 +engine.args.attention-backend=FLASHINFER "
        "+engine.args.speculative-config={method:ngram,num_speculative_tokens:2,prompt_lookup_max:2} "
        "+engine.args.kv-cache-dtype=fp8 +engine.args.max-num-seqs=10"
    )
    plain = miniature.plainest
    (process,) = plain.backend.plan(plain).processes
    flags = {word for word in process.argv if word.startswith("--")} - {"--host", "--port", "--max-num-seqs"}
    kept = "dtype kv-cache-dtype hf-overrides load-format worker-extension-cls enforce-eager"
    assert flags == {f"--{flag}" for flag in kept.split()}
    assert process.env["CUDA_VISIBLE_DEVICES"] == "0" and miniature.batch == 20


def test_a_miniature_too_large_for_one_device_stays_split(model, llama):
    miniature, _ = rehearsed(f"{model(llama | {'intermediate_size': 2**22})} parallel.tp=8")
    assert miniature.plainest.parallel.tp == 8 and miniature.plainest.args["enforce-eager"]


@pytest.mark.parametrize(
    ("overrides", "why"),
    [
        ("versions.vllm=0.9.2", "before vLLM 0.10"),
        ("scheduler=kubernetes", "does not stay"),
        ("+env.PYTHONSAFEPATH=1", "cannot import"),
        ("+engine.args.hf-overrides={num_hidden_layers:16}", "needs 16 layers"),
        ("+engine.args.speculative-config={method:eagle3,model:a/b,num_speculative_tokens:2}", "32 layers"),
    ],
)
def test_where_only_dummy_weights_will_do(model, llama, overrides, why):
    miniature, plan = rehearsed(f"{model(llama)} {overrides}")
    assert why in miniature.incomparable and "--worker-extension-cls" not in plan.processes[0].argv


@pytest.mark.parametrize("place", ["scheduler=slurm", "platform.nodes=2 parallel.tp=8 parallel.pp=2"])
def test_a_cluster_starts_no_second_launch(model, llama, place):
    miniature, plan = rehearsed(f"{model(llama)} {place}")
    assert not miniature.incomparable and not miniature.plainest and "rehearsal_weights.py" in plan.files


def test_the_users_own_worker_extension_is_kept(model, llama):
    _, plan = rehearsed(f"{model(llama)} +engine.args.worker-extension-cls=mine.Extra")
    assert "'mine.Extra'" in plan.files["rehearsal_weights.py"]
