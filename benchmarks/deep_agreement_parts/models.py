"""The models that launches are drawn over: default configs cut to a few layers, and quantised forms."""

import json
from pathlib import Path

TABLES = Path(__file__).resolve().parents[2] / "conf" / "tables" / "models"
LAYERS = 4
LAYER_COUNTS = ("num_hidden_layers", "n_layer", "num_layers", "depth", "encoder_layers", "decoder_layers")
FROM_TABLES = {"deepseek-r1": "mla", "qwen2.5-vl-7b": "vision", "smollm2-135m": "dense"}
# Kind, then architecture: model_type.
DEFAULTS = {
    "dense": {
        "LlamaForCausalLM": "llama",
        "MistralForCausalLM": "mistral",
        "Qwen2ForCausalLM": "qwen2",
        "Qwen3ForCausalLM": "qwen3",
        "Gemma2ForCausalLM": "gemma2",
        "Gemma3ForCausalLM": "gemma3_text",
        "Gemma4ForCausalLM": "gemma4_text",
        "Phi3ForCausalLM": "phi3",
        "Glm4ForCausalLM": "glm4",
        "GraniteForCausalLM": "granite",
        "Cohere2ForCausalLM": "cohere2",
        "FalconForCausalLM": "falcon",
        "GPT2LMHeadModel": "gpt2",
        "OPTForCausalLM": "opt",
        "BloomForCausalLM": "bloom",
        "Olmo2ForCausalLM": "olmo2",
        "Starcoder2ForCausalLM": "starcoder2",
        "Exaone4ForCausalLM": "exaone4",
    },
    "moe": {
        "MixtralForCausalLM": "mixtral",
        "Qwen2MoeForCausalLM": "qwen2_moe",
        "Qwen3MoeForCausalLM": "qwen3_moe",
        "GptOssForCausalLM": "gpt_oss",
        "Glm4MoeForCausalLM": "glm4_moe",
        "GraniteMoeForCausalLM": "granitemoe",
        "Llama4ForCausalLM": "llama4_text",
        "MiniMaxM2ForCausalLM": "minimax_m2",
        "Ernie4_5_MoeForCausalLM": "ernie4_5_moe",
        "OlmoeForCausalLM": "olmoe",
    },
    "mla": {
        "DeepseekV2ForCausalLM": "deepseek_v2",
        "Glm4MoeLiteForCausalLM": "glm4_moe_lite",
        "DeepseekV32ForCausalLM": "deepseek_v32",
        "GlmMoeDsaForCausalLM": "glm_moe_dsa",
    },
    "hybrid": {
        "Mamba2ForCausalLM": "mamba2",
        "FalconH1ForCausalLM": "falcon_h1",
        "Qwen3NextForCausalLM": "qwen3_next",
        "Qwen3_5ForConditionalGeneration": "qwen3_5",
        "Qwen3_5MoeForConditionalGeneration": "qwen3_5_moe",
        "NemotronHForCausalLM": "nemotron_h",
        "Lfm2ForCausalLM": "lfm2",
        "OlmoHybridForCausalLM": "olmo_hybrid",
    },
    "vision": {
        "LlavaForConditionalGeneration": "llava",
        "Qwen3VLForConditionalGeneration": "qwen3_vl",
        "Gemma3ForConditionalGeneration": "gemma3",
        "Mistral3ForConditionalGeneration": "mistral3",
        "InternVLForConditionalGeneration": "internvl",
        "PaliGemmaForConditionalGeneration": "paligemma",
    },
    "audio": {
        "WhisperForConditionalGeneration": "whisper",
        "Qwen2AudioForConditionalGeneration": "qwen2_audio",
        "GlmAsrForConditionalGeneration": "glmasr",
    },
    "pooling": {
        "BertModel": "bert",
        "XLMRobertaForSequenceClassification": "xlm-roberta",
        "ModernBertModel": "modernbert",
        "Qwen2ForRewardModel": "qwen2",
    },
}
MODEL_TYPES = sorted({model_type for kind in DEFAULTS.values() for model_type in kind.values()})
# Where a default is not that of any published model, and would not build.
MENDED = {
    "deepseek_v2": {"num_experts_per_tok": 6, "n_group": 1, "topk_group": 1, "moe_intermediate_size": 1408},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid"},
    "gemma4_text": {
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "per_layer_config": {"1": {"head_dim": 512}, "3": {"head_dim": 512}},
    },
    "lfm2": {"block_dim": 2560, "conv_dim": 2560, "layer_types": ["conv", "full_attention"] * 2},
    "glm4_moe_lite": {"first_k_dense_replace": 1},
    "glm4_moe": {"head_dim": 128},
}


def _compressed(form, weights, activations=None):
    group = {"targets": ["Linear"], "weights": weights, "input_activations": activations}
    return {
        "quant_method": "compressed-tensors",
        "format": form,
        "ignore": ["lm_head", "re:.*gate$", "re:.*router$", "re:.*vis.*"],
        "config_groups": {"group_0": group},
    }


def _eight_bits(number, form):
    bits = {"num_bits": 8, "type": number, "symmetric": True}
    return _compressed(form, bits | {"strategy": "channel"}, bits | {"strategy": "token", "dynamic": True})


FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}
QUANTISED = {
    "fp8": FP8,
    "fp8-block": FP8 | {"weight_block_size": [128, 128]},
    "awq": {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True, "version": "gemm"},
    "gptq": {"quant_method": "gptq", "bits": 4, "group_size": 128, "desc_act": False, "sym": True},
    "w4a16": _compressed(
        "pack-quantized",
        {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 128, "symmetric": True},
    ),
    "w8a8": _eight_bits("int", "int-quantized"),
    "w8a8-fp8": _eight_bits("float", "float-quantized"),
    "mxfp4": {"quant_method": "mxfp4"},
    "nvfp4": {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16, "ignore": ["lm_head"]},
}


def shortened(config):
    """With few layers in each of its parts. A list with an entry for each layer is cut to match."""
    counts = {key: config[key] for key in LAYER_COUNTS if isinstance(config.get(key), int)}
    short = {}
    for key, value in config.items():
        if isinstance(value, dict):
            value = shortened(value)
        elif isinstance(value, list) and len(value) in counts.values():
            value = value[:LAYERS]
        short[key] = min(value, LAYERS) if key in counts else value
    return short


def all_models(default_configs):
    """Each as its name, its kind and its config."""
    for name, kind in FROM_TABLES.items():
        config = json.loads((TABLES / f"{name}.json").read_text(encoding="utf-8"))
        config.pop("quantization_config", None)
        yield name, kind, shortened(config)
    for kind, architectures in DEFAULTS.items():
        for architecture, model_type in architectures.items():
            own = {"architectures": [architecture], "dtype": "bfloat16", **MENDED.get(model_type, {})}
            yield model_type, kind, shortened(default_configs[model_type]) | own
