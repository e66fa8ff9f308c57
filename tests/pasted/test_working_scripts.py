"""Launches that work and look as if they fail. Each stands beside the nearest one that does fail."""

import pytest
from helpers import check, codes
from language_models import config_file

LONG = "vllm serve org/model --max-model-len 65536"
ALLOW = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"
IMAGE = "vllm/vllm-openai:v0.19.1"
EPLB = "vllm serve org/model -tp 4 -ep --additional-config.eplb_config.dynamic_eplb true"
DRAFT = """vllm serve org/model -tp 8 --speculative-config '{"model":"/draft","num_speculative_tokens":1}'"""
FOLLOWER = "vllm serve org/model -tp 16 --nnodes 2 --node-rank 1"
PARSER = "vllm serve org/model --enable-auto-tool-choice --tool-call-parser mine"
DATA_TOWERS = "--enable-multimodal-encoder-data-parallel"
REINSTALL = "pip install -U vllm==0.11.0"
OLD_IMAGE = "vllm/vllm-openai:v0.10.0"
BRANCHES = "if [ ${BIG:-0} = 1 ]; then vllm serve m -tp 16; else vllm serve m -tp 2; fi"


def cuda(model=None, release="0.19.1", device="H200", devices=8):
    given = f"platform=cuda platform.device={device} platform.devices={devices}"
    given += f" versions.vllm={release}" if release else ""
    return f"{given} model.config={config_file(model)}" if model else given


ASCEND = "platform=npu platform.device=910C platform.devices=16 versions.vllm_ascend="
# The machine, a script that works, and the replacement that makes it fail.
WORKING = [
    (cuda("llama"), f"source ./absent.sh; {BRANCHES}", "source ./absent.sh", "BIG=1"),
    (
        cuda("llama", None),
        f"docker run -d --name v --entrypoint sh {OLD_IMAGE}; "
        f"docker exec v {REINSTALL}; docker exec v vllm serve m -dcp 1",
        REINSTALL,
        "true",
    ),
    (
        cuda("llama", "0.14.0"),
        "VLLM_BATCH_INVARIANT=1 VLLM_ATTENTION_BACKEND=FLASH_ATTN vllm serve m",
        "_BACKEND",
        "",
    ),
    (cuda("llama", "0.24.0"), "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 vllm serve m -dp 2 --grpc", "--grpc", ""),
    (
        cuda("qwen3-next", "0.26.0"),
        "VLLM_USE_V2_MODEL_RUNNER=1 vllm serve m --kv-cache-dtype turboquant_k8v4",
        "_V2",
        "",
    ),
    (
        cuda(release="0.20.0", device="B200"),
        "vllm serve /m/DeepSeek-R1 -tp 8 -q modelopt_fp4 --moe-backend flashinfer_cutedsl",
        "-q modelopt_fp4",
        "",
    ),
    (cuda("llama"), "H=$(vllm serve --help=all); vllm serve org/model", "org/model", "org/model -tp 3"),
    (cuda("llama"), f"source ./absent.sh; {LONG}", "./absent.sh", "venv/bin/activate"),
    (cuda("llama"), f"[ -f .env ] && . ./.env; {LONG}", ". ./.env", "true"),
    (cuda("llama"), f"export $(xargs < .env); {LONG}", "$(xargs < .env)", "A=1"),
    (cuda("llama"), f"export {ALLOW}=$1; {LONG}", "$1", "0"),
    (cuda("llama"), f"docker run --env-file absent {IMAGE} m --max-model-len 65536", "--env-file", "--name"),
    (cuda("llama"), f"docker run -e {ALLOW} {IMAGE} m --max-model-len 65536", ALLOW, "HF_HOME"),
    (cuda("llama"), "source ./absent.sh; vllm serve org/model -tp ${TP:-3}", "${TP:-3}", "3"),
    (cuda("llama"), "export CUDA_VISIBLE_DEVICES=0; sudo vllm serve org/model -tp 2", "sudo", "sudo -E"),
    (f"{ASCEND}0.23.0 model.config={config_file('qwen3-moe')}", f". ./absent.sh; {EPLB}", ". ./", "./"),
    (cuda("llama"), f"{LONG} --config-format mistral", "mistral", "hf"),
    (cuda("llama"), f"VLLM_PLUGINS=mine {PARSER}", "VLLM_PLUGINS", "OTHER"),
    (cuda("llama"), f"{FOLLOWER} --api-server-count 0", "count 0", "count 1"),
    (
        cuda("llama", "0.11.0"),
        "python -m vllm.entrypoints.api_server --model m --log-level debug",
        ".api",
        ".openai.api",
    ),
    (
        cuda("llama", None),
        f"docker run --entrypoint sh {OLD_IMAGE} -c '{REINSTALL} | tail -1; vllm serve m -dcp 1'",
        REINSTALL,
        "true",
    ),
    (cuda("deepseek", "0.11.0"), DRAFT, '"model":', '"method":"draft_model","model":'),
    (cuda("llama", "0.11.0"), DRAFT, "/draft", "/Llama-3.2-1B"),
    (cuda("qwen-vl", "0.11.0", devices=32), f"vllm serve org/model -tp 32 {DATA_TOWERS}", DATA_TOWERS, ""),
    (cuda(device="L4"), "vllm serve deepseek-ai/DeepSeek-R1 -dp 8 -ep -dpl 0", "-dpl 0", "-dpl 8"),
    (f"{ASCEND}0.18.0", "vllm serve /data/DeepSeek-R1 -tp 16", "/data", "deepseek-ai"),
    (cuda(), "vllm serve /data/DeepSeek-R1 -tp 8 -q awq_marlin", "/data", "deepseek-ai"),
    (
        cuda(device="A100-80GB"),
        f"docker run -v /R1-AWQ:/DeepSeek-R1 {IMAGE} /DeepSeek-R1 -tp 8",
        "/R1-AWQ",
        "/a/DeepSeek-R1",
    ),
]


@pytest.mark.parametrize(("machine", "script", "old", "new"), WORKING)
def test_a_working_script_passes_and_its_failing_neighbour_does_not(machine, script, old, new):
    assert not codes(check(script, machine))
    assert codes(check(script.replace(old, new), machine))


def test_internvl_needs_its_own_code_only_once_vllm_drops_its_class():
    assert not codes(check("vllm serve org/model", cuda("internvl", "0.9.1")))
    assert codes(check("vllm serve org/model", cuda("internvl", "0.9.2"))) == {"remote-code"}


def test_defaults_and_mounted_names_stay_as_written():
    script = f"source ./absent.sh; docker run -v /data/Qwen3-8B:/model {IMAGE} /model -tp ${{TP:-4}}"
    spec = check(script, cuda()).launch.spec
    assert (spec.model.path, spec.model.like, spec.parallel.tp) == ("/model", "Qwen3-8B", 4)
