"""The configs of several architectures, with the published heads and widths, and files that hold them."""

import json
import re
import shlex
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from helpers import check

from launcher.core.tables import TABLES

FOLDER = TemporaryDirectory(prefix="launch-configs-")
BLOCK_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True, "version": "gemm"}


def text_model(architecture, model_type, heads, kv_heads, hidden, width, **more):
    """Few layers, so that memory never decides."""
    return {
        "architectures": [architecture],
        "model_type": model_type,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "hidden_size": hidden,
        "intermediate_size": width,
        "hidden_act": "silu",
        "num_hidden_layers": 8,
        "max_position_embeddings": 32768,
        "vocab_size": 151936,
        "torch_dtype": "bfloat16",
    } | more


def shipped(name):
    return json.loads((TABLES / "models" / f"{name}.json").read_text(encoding="utf-8"))


LLAMA = text_model("LlamaForCausalLM", "llama", 32, 8, 4096, 14336, vocab_size=128256)
QWEN2 = text_model("Qwen2ForCausalLM", "qwen2", 28, 4, 3584, 18944, vocab_size=152064)
EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "head_dim": 128}
QWEN3_MOE = text_model("Qwen3MoeForCausalLM", "qwen3_moe", 32, 4, 2048, 6144, **EXPERTS)
DEEPSEEK = shipped("deepseek-r1") | {"num_hidden_layers": 5}
GEMMA = text_model("Gemma2ForCausalLM", "gemma2", 16, 8, 3584, 14336, head_dim=256, sliding_window=4096)
MODELS = {
    "llama": LLAMA,
    "qwen2": QWEN2,
    "qwen2-awq": QWEN2 | {"quantization_config": AWQ},
    "qwen2-bnb": QWEN2 | {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}},
    "phi": text_model("Phi3ForCausalLM", "phi3", 40, 10, 5120, 17920, vocab_size=100352),
    "llama-long": LLAMA | {"max_position_embeddings": 131072},
    "gemma": GEMMA,
    "gemma-capped": GEMMA | {"attn_logit_softcapping": 50.0},
    "gemma3n": GEMMA | {"architectures": ["Gemma3nForCausalLM"], "model_type": "gemma3n_text"},
    "gemma4": {
        "architectures": ["Gemma4ForConditionalGeneration"],
        "model_type": "gemma4",
        "text_config": GEMMA
        | {"model_type": "gemma4_text", "use_bidirectional_attention": "vision", "global_head_dim": 512},
        "vision_config": {"num_attention_heads": 16},
    },
    "qwen2-moe": QWEN3_MOE | {"architectures": ["Qwen2MoeForCausalLM"], "model_type": "qwen2_moe"},
    "qwen2-moe-awq": QWEN3_MOE
    | {"architectures": ["Qwen2MoeForCausalLM"], "model_type": "qwen2_moe", "quantization_config": AWQ},
    "qwen3-moe": QWEN3_MOE,
    "qwen3-moe-fp8": QWEN3_MOE | {"quantization_config": BLOCK_FP8},
    "qwen3-moe-awq": QWEN3_MOE | {"quantization_config": AWQ},
    "qwen3-next": QWEN3_MOE
    | {
        "architectures": ["Qwen3NextForCausalLM"],
        "model_type": "qwen3_next",
        "num_key_value_heads": 2,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 32,
        "full_attention_interval": 4,
    },
    "qwen3.5": QWEN3_MOE
    | {
        "architectures": ["Qwen3_5MoeForConditionalGeneration"],
        "model_type": "qwen3_5_moe",
        "num_key_value_heads": 2,
        "head_dim": 256,
        "full_attention_interval": 4,
        "linear_num_value_heads": 64,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "mamba_ssm_dtype": "float32",
    },
    "internvl": {
        "architectures": ["InternVLChatModel"],
        "model_type": "internvl_chat",
        "auto_map": {"AutoConfig": "configuration.Config"},
        "llm_config": QWEN2,
    },
    "gpt-oss": QWEN3_MOE | {"architectures": ["GptOssForCausalLM"], "model_type": "gpt_oss"},
    "deepseek": DEEPSEEK,
    "deepseek-sparse": DEEPSEEK
    | {"architectures": ["DeepseekV32ForCausalLM"], "model_type": "deepseek_v32", "index_topk": 2048},
    "deepseek-v4": DEEPSEEK | {"architectures": ["DeepseekV4ForCausalLM"], "model_type": "deepseek_v4"},
    "kimi": DEEPSEEK | {"model_type": "kimi_k2", "auto_map": {"AutoConfig": "configuration.Config"}},
    "kimi-linear": DEEPSEEK | {"architectures": ["KimiLinearForCausalLM"], "model_type": "kimi_linear"},
    "qwen-vl": shipped("qwen2.5-vl-72b") | {"num_hidden_layers": 8},
}


@cache
def config_file(name):
    path = Path(FOLDER.name, f"{name}.json")
    path.write_text(json.dumps(MODELS[name]), encoding="utf-8")
    return path


def judged(launch, *overrides):
    """`launch` is "MODEL RELEASE [COUNTx]DEVICE [VARIABLE=VALUE] FLAGS", for vLLM on CUDA."""
    model, release, device, *words = shlex.split(launch)
    count, _, device = device.rpartition("x")
    variables = [word for word in words if re.match(r"[A-Z_\d]+=", word)]
    script = shlex.join(["env", *variables, "vllm", "serve", "org/model", *words[len(variables) :]])
    machine = ["platform=cuda", f"platform.device={device}", f"platform.devices={count or 8}"]
    return check(
        script, [*machine, f"versions.vllm={release}", f"model.config={config_file(model)}", *overrides]
    )
