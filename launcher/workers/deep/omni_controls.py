"""The configs of two small models that vLLM-Omni serves on every device, by file."""

from typing import Any

_TEXT = {
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_hidden_layers": 1,
    "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20]},
}
_EXPERTS = _TEXT | {"head_dim": 128, "moe_intermediate_size": 128, "num_experts": 4, "num_experts_per_tok": 2}
_VISION = {
    "apply_vit_abs_pos_embed": True,
    "deepstack_visual_indexes": [0],
    "depth": 1,
    "image_size": 768,
    "out_hidden_size": 256,
}

SMALL_PIPELINE: dict[str, dict[str, Any]] = {
    "model_index.json": {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.34.0"},
    "scheduler/scheduler_config.json": {},
    "text_encoder/config.json": {"model_type": "qwen2_5_vl", "vision_config": {"depth": 1}, **_TEXT},
    "transformer/config.json": {"_class_name": "QwenImageTransformer2DModel", "num_layers": 1},
    "vae/config.json": {"temperal_downsample": [False, True, True]},
}
SMALL_STAGED_MODEL: dict[str, dict[str, Any]] = {
    "config.json": {
        "architectures": ["Qwen3OmniMoeForConditionalGeneration"],
        "model_type": "qwen3_omni_moe",
        "dtype": "float16",
        "thinker_config": {
            "text_config": _EXPERTS | {"vocab_size": 152064},
            "audio_config": {"encoder_layers": 1, "output_dim": 256},
            "vision_config": _VISION,
        },
        "talker_config": {
            "text_config": _EXPERTS | {"shared_expert_intermediate_size": 128},
            "code_predictor_config": {"hidden_size": 256, "num_hidden_layers": 1, "num_code_groups": 16},
            "num_code_groups": 16,
            "spatial_merge_size": 2,
            "speaker_id": {"ethan": 2302},
            "thinker_hidden_size": 256,
        },
        "code2wav_config": {"num_hidden_layers": 1, "decoder_dim": 64},
    }
}
