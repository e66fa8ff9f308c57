"""Seeded miniatures of each family: the real classes and head count, a few layers, and random weights.

`python miniatures.py FAMILY FOLDER` saves one as an ordinary checkpoint. Its pictures are noise.
"""

import argparse
from typing import Any

import diffusers
import tokenizers
import torch
import transformers
from pipelines import PIPELINES

HEAD_WIDTH = 16
ROPE_AXES = (4, 6, 6)
TEXT_WIDTH = 32
LATENT_CHANNELS = 16
PAD, END = 256, 257  # The tokens after the 256 bytes.
VOCABULARY = 258
# Default weights make attention almost uniform, and then any split of the keys gives the same picture.
QUERY_GAIN = 2.0
VALUE_GAIN = 4.0


def build(family: str, heads: int = 24, dtype: torch.dtype = torch.float32, stages: int = 1) -> Any:
    """The transformer has two blocks, or one for each pipeline stage where that is more."""
    parts_of = {"flux": flux_parts, "qwen-image": qwen_image_parts, "sd3": sd3_parts}[family]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        parts = parts_of(heads, max(2, stages))
        sharpen(parts["transformer"])
    for part in parts.values():
        if isinstance(part, torch.nn.Module):
            torch.nn.Module.to(part.eval(), dtype)  # Diffusers' own `to` warns of every cast.
    return getattr(diffusers, PIPELINES[family])(**parts)


@torch.no_grad()
def sharpen(transformer: torch.nn.Module) -> None:
    """Make each query prefer a few keys, and make the picture depend on what attention finds."""
    for name, module in transformer.named_modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.normal_(std=module.in_features**-0.5)
        if name.endswith(("to_q", "add_q_proj", "norm_q", "norm_added_q")):
            module.weight.mul_(QUERY_GAIN)
        if name.endswith(("to_v", "add_v_proj")):
            module.weight.mul_(VALUE_GAIN)


def flux_parts(heads: int, blocks: int) -> dict[str, Any]:
    return {
        "transformer": diffusers.FluxTransformer2DModel(
            num_layers=1,
            num_single_layers=blocks - 1,
            num_attention_heads=heads,
            attention_head_dim=HEAD_WIDTH,
            axes_dims_rope=ROPE_AXES,
            joint_attention_dim=TEXT_WIDTH,
            pooled_projection_dim=TEXT_WIDTH,
            guidance_embeds=True,
        ),
        "text_encoder": transformers.CLIPTextModel(clip_config(TEXT_WIDTH)),
        "tokenizer": byte_tokenizer(77),
        "text_encoder_2": t5_encoder(),
        "tokenizer_2": byte_tokenizer(512),
        "vae": image_vae(),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
    }


def qwen_image_parts(heads: int, blocks: int) -> dict[str, Any]:
    text = {
        "vocab_size": VOCABULARY,
        "hidden_size": TEXT_WIDTH,
        "intermediate_size": TEXT_WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "rope_scaling": {"rope_type": "default", "mrope_section": [2, 3, 3]},
        "bos_token_id": None,
        "eos_token_id": END,
    }
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "out_hidden_size": TEXT_WIDTH,
    }
    return {
        "transformer": diffusers.QwenImageTransformer2DModel(
            num_layers=blocks,
            num_attention_heads=heads,
            attention_head_dim=HEAD_WIDTH,
            axes_dims_rope=ROPE_AXES,
            joint_attention_dim=TEXT_WIDTH,
        ),
        "text_encoder": transformers.Qwen2_5_VLForConditionalGeneration(
            transformers.Qwen2_5_VLConfig(text_config=text, vision_config=vision)
        ),
        "tokenizer": byte_tokenizer(2048),
        "vae": qwen_image_vae(),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
    }


def sd3_parts(heads: int, blocks: int) -> dict[str, Any]:
    return {
        "transformer": diffusers.SD3Transformer2DModel(
            num_layers=blocks,
            num_attention_heads=heads,
            attention_head_dim=HEAD_WIDTH,
            caption_projection_dim=heads * HEAD_WIDTH,
            joint_attention_dim=TEXT_WIDTH,
            pooled_projection_dim=TEXT_WIDTH,
            pos_embed_max_size=192,
        ),
        "text_encoder": transformers.CLIPTextModelWithProjection(clip_config(TEXT_WIDTH // 2)),
        "tokenizer": byte_tokenizer(77),
        "text_encoder_2": transformers.CLIPTextModelWithProjection(clip_config(TEXT_WIDTH // 2)),
        "tokenizer_2": byte_tokenizer(77),
        "text_encoder_3": t5_encoder(),
        "tokenizer_3": byte_tokenizer(512),
        "vae": image_vae(),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
    }


def byte_tokenizer(max_length: int) -> Any:
    """One token for each byte, so any text can be a prompt and its length shows."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: index for index, token in enumerate([*alphabet, "<pad>", "<end>"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges=[]))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <end>", special_tokens=[("<end>", END)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<end>", model_max_length=max_length
    )


def clip_config(width: int) -> Any:
    return transformers.CLIPTextConfig(
        vocab_size=VOCABULARY,
        hidden_size=width,
        intermediate_size=width,
        projection_dim=width,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=PAD,
        pad_token_id=PAD,
        eos_token_id=END,
    )


def t5_encoder() -> Any:
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=TEXT_WIDTH, d_ff=TEXT_WIDTH, d_kv=16, num_heads=2, num_layers=1
    )
    return transformers.T5EncoderModel(config)


def image_vae() -> Any:
    return diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(8, 8, 16, 16),
        norm_num_groups=4,
        latent_channels=LATENT_CHANNELS,
        scaling_factor=1.0,
        shift_factor=0.0,
        use_quant_conv=False,
        use_post_quant_conv=False,
    )


def qwen_image_vae() -> Any:
    vae = diffusers.AutoencoderKLQwenImage(base_dim=8, dim_mult=[1, 1, 2, 2], num_res_blocks=1)
    for module in vae.decoder.modules():  # Its default weights give nearly the same grey for any input.
        if isinstance(module, torch.nn.Conv2d | torch.nn.Conv3d):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
    return vae


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=PIPELINES)
    parser.add_argument("folder")
    parser.add_argument("--heads", type=int, default=24)
    options = parser.parse_args()
    build(options.family, options.heads).save_pretrained(options.folder)
