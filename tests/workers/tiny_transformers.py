"""A tiny config and the inputs of one pass, for each class that has a plan, and a few that test cfg.

The batch is 2. No rank count divides the 15 image tokens or the 7 of the text, and masks hide real tokens.
"""

import diffusers
import torch
import transformers

torch.manual_seed(0)
R = torch.randn
TEXT, IMAGE, TIME = R(2, 7, 16), R(2, 15, 4), torch.tensor([0.3, 0.7])
MASK = torch.arange(7) < torch.tensor([[5], [3]])
PICTURE, VIDEO, SIZES = R(2, 4, 6, 10), R(2, 4, 3, 6, 10), torch.full((2, 2), 64.0)
HEADS = {"num_attention_heads": 4, "attention_head_dim": 16, "num_layers": 2, "in_channels": 4}
OUT, AXES = HEADS | {"out_channels": 4}, (4, 6, 6)
ROPE = (R(15, 16), R(15, 16))


def ids(*shape):
    return torch.randint(9, shape).float()


def call(latents, **more):
    return {"hidden_states": latents, "encoder_hidden_states": TEXT, "timestep": TIME} | more


FLUX = HEADS | {"num_single_layers": 2, "joint_attention_dim": 16, "axes_dims_rope": AXES}
FLUX_CALL = call(IMAGE, img_ids=ids(15, 3), txt_ids=ids(7, 3))
JOINT_MASK = torch.cat([MASK, torch.ones(2, 15, dtype=torch.bool)], dim=1)
WAN = OUT | {"text_dim": 16, "freq_dim": 8, "ffn_dim": 32}
WAN_PICTURE = WAN | {"image_dim": 8, "added_kv_proj_dim": 64}
WAN_PICTURE_CALL = call(VIDEO, encoder_hidden_states=R(2, 512, 16), encoder_hidden_states_image=R(2, 3, 8))
COG = OUT | {"text_embed_dim": 16, "time_embed_dim": 8}
COG_VIDEO = COG | {"sample_height": 6, "sample_width": 10, "sample_frames": 1, "max_text_seq_length": 7}
COG_VIDEO |= {"use_rotary_positional_embeddings": True}
COG_VIDEO_CALL = call(R(2, 1, 4, 6, 10), image_rotary_emb=ROPE)
COG_CALL = call(PICTURE, original_size=SIZES, target_size=SIZES, crop_coords=SIZES)
HUNYUAN = OUT | {"num_single_layers": 2, "num_refiner_layers": 1, "text_embed_dim": 16, "rope_axes_dim": AXES}
HUNYUAN_VIDEO = HUNYUAN | {"pooled_projection_dim": 8}
HUNYUAN_CALL = call(VIDEO, encoder_attention_mask=MASK, pooled_projections=R(2, 8), guidance=TIME)
LTX = OUT | {"cross_attention_dim": 64, "caption_channels": 16}
LTX_CALL = call(IMAGE, encoder_attention_mask=MASK, num_frames=1, height=3, width=5)
LTX2 = LTX | {"audio_in_channels": 4, "audio_out_channels": 4, "audio_num_attention_heads": 4}
LTX2 |= {"audio_attention_head_dim": 8, "audio_cross_attention_dim": 32}
LTX2_CALL = LTX_CALL | {"audio_hidden_states": R(2, 5, 4), "audio_encoder_hidden_states": TEXT}
LTX2_CALL |= {
    "audio_encoder_attention_mask": MASK,
    "audio_num_frames": 5,
    "audio_timestep": TIME,
    "sigma": TIME,
}
MINIMAX = HEADS | {"hidden_size": 48, "ffn_dim": 32, "text_dim": 16, "rope_freq_dim": 2, "freq_dim": 8}
MINIMAX |= {"time_embed_hidden_dim": 16, "time_embed_dim": 16, "num_refiner_layers": 1}
MINIMAX_CALL = call(R(2, 14, 16), text_indices=torch.arange(7), position_ids=ids(21, 3))
MINIMAX_CALL |= {"timestep_indices": torch.randint(2, (21,)), "token_tags": torch.randint(3, (21,))}
QWEN = HEADS | {"out_channels": 1, "joint_attention_dim": 16, "axes_dims_rope": AXES}
PIXART = OUT | {"cross_attention_dim": 64, "caption_channels": 16, "sample_size": 8}

# By class, and after a colon the variant.
CASES = {
    "AnyFlowTransformer3DModel": (WAN, call(VIDEO.transpose(1, 2), timestep=ids(2, 3), r_timestep=ids(2, 3))),
    "BriaFiboTransformer2DModel": (
        FLUX | {"text_encoder_dim": 8},
        FLUX_CALL
        | {"text_encoder_layers": list(R(4, 2, 7, 8))}
        | {"joint_attention_kwargs": {"attention_mask": R(2, 1, 22, 22)}},
    ),
    "ChromaTransformer2DModel": (
        FLUX | {"approximator_hidden_dim": 16, "approximator_layers": 1},
        FLUX_CALL | {"attention_mask": JOINT_MASK},
    ),
    "ChronoEditTransformer3DModel": (WAN_PICTURE, WAN_PICTURE_CALL),
    "CogVideoXTransformer3DModel": (COG_VIDEO, COG_VIDEO_CALL),
    "CogView3PlusTransformer2DModel": (COG | {"condition_dim": 4, "pos_embed_max_size": 8}, COG_CALL),
    "CogView4Transformer2DModel": (COG | {"condition_dim": 4}, COG_CALL),
    "ConsisIDTransformer3DModel": (COG_VIDEO, COG_VIDEO_CALL),
    "DiTTransformer2DModel": (
        OUT | {"sample_size": 6, "num_embeds_ada_norm": 9},
        {"hidden_states": R(2, 4, 6, 6), "timestep": TIME, "class_labels": torch.tensor([1, 2])},
    ),
    "ErnieImageTransformer2DModel": (
        {"hidden_size": 64, "num_attention_heads": 4, "num_layers": 2, "ffn_hidden_size": 32}
        | {"in_channels": 4, "out_channels": 4, "text_in_dim": 16, "rope_axes_dim": AXES},
        {"hidden_states": PICTURE, "timestep": TIME, "text_bth": TEXT, "text_lens": MASK.sum(1)},
    ),
    "Flux2Transformer2DModel": (
        FLUX | {"mlp_ratio": 2.0},
        call(IMAGE, img_ids=ids(2, 15, 3), txt_ids=ids(2, 7, 3), guidance=TIME),
    ),
    "FluxTransformer2DModel": (
        FLUX | {"pooled_projection_dim": 8},
        FLUX_CALL | {"pooled_projections": R(2, 8), "controlnet_block_samples": [R(2, 15, 64)]},
    ),
    "GlmImageTransformer2DModel": (
        COG | {"condition_dim": 4, "prior_vq_quantizer_codebook_size": 9},
        call(PICTURE, target_size=SIZES, crop_coords=SIZES, prior_token_id=ids(2, 15).long())
        | {"prior_token_drop": torch.zeros(2, 15, dtype=torch.bool)},
    ),
    "HeliosTransformer3DModel": (
        WAN | {"rope_dim": AXES},
        call(VIDEO, latents_history_short=R(2, 4, 2, 6, 10), indices_latents_history_short=ids(2, 2)),
    ),
    "HiDreamImageTransformer2DModel": (
        OUT
        | {"patch_size": 2, "num_single_layers": 1, "caption_channels": [16, 16], "text_emb_dim": 8}
        | {"axes_dims_rope": AXES, "max_resolution": (10, 10), "llama_layers": (0, 1, 2)},
        {"hidden_states": PICTURE, "timesteps": TIME, "pooled_embeds": R(2, 8)}
        | {"encoder_hidden_states_t5": TEXT, "encoder_hidden_states_llama3": R(3, 2, 7, 16)},
    ),
    "HunyuanDiT2DModel": (
        HEADS
        | {"patch_size": 2, "hidden_size": 64, "sample_size": 8, "cross_attention_dim": 16, "text_len": 7}
        | {"cross_attention_dim_t5": 16, "text_len_t5": 7, "activation_fn": "geglu"},
        call(PICTURE, text_embedding_mask=MASK, encoder_hidden_states_t5=TEXT, text_embedding_mask_t5=MASK)
        | {"image_meta_size": ids(2, 6), "style": torch.tensor([0, 0]), "image_rotary_emb": ROPE},
    ),
    "HunyuanImageTransformer2DModel": (
        HUNYUAN | {"rope_axes_dim": (8, 8)},
        call(R(2, 4, 3, 5), encoder_attention_mask=MASK),
    ),
    "HunyuanVideo15Transformer3DModel": (
        OUT
        | {"num_refiner_layers": 1, "text_embed_dim": 16, "text_embed_2_dim": 16, "image_embed_dim": 8}
        | {"rope_axes_dim": AXES},
        call(R(2, 4, 1, 3, 5), encoder_attention_mask=MASK, image_embeds=R(2, 3, 8))
        | {"encoder_hidden_states_2": TEXT, "encoder_attention_mask_2": MASK},
    ),
    "HunyuanVideoFramepackTransformer3DModel": (
        HUNYUAN_VIDEO | {"has_image_proj": True, "image_proj_dim": 8, "has_clean_x_embedder": True},
        HUNYUAN_CALL
        | {"image_embeds": R(2, 3, 8), "indices_latents": torch.arange(3)}
        | {"latents_clean": R(2, 4, 2, 6, 10), "indices_latents_clean": torch.arange(2)}
        | {"latents_history_2x": R(2, 4, 2, 6, 10), "indices_latents_history_2x": torch.arange(2)}
        | {"latents_history_4x": R(2, 4, 4, 6, 10), "indices_latents_history_4x": torch.arange(4)},
    ),
    "HunyuanVideoTransformer3DModel": (HUNYUAN_VIDEO, HUNYUAN_CALL),
    "HunyuanVideoTransformer3DModel:from-picture": (
        HUNYUAN_VIDEO | {"image_condition_type": "token_replace"},
        HUNYUAN_CALL,
    ),
    "JoyImageEditTransformer3DModel": (
        {"in_channels": 4, "hidden_size": 64, "num_attention_heads": 4, "text_dim": 16, "num_layers": 2}
        | {"rope_dim_list": AXES},
        call(VIDEO),
    ),
    "Kandinsky5Transformer3DModel": (
        {"in_text_dim": 16, "in_text_dim2": 8, "time_dim": 8, "model_dim": 64, "ff_dim": 32}
        | {"num_text_blocks": 1, "num_visual_blocks": 2, "axes_dims": AXES},
        call(VIDEO.movedim(1, -1), pooled_projections=R(2, 8), text_rope_pos=torch.arange(7))
        | {"visual_rope_pos": [torch.arange(one) for one in (3, 3, 5)]},
    ),
    "Krea2Transformer2DModel": (
        HEADS
        | {"num_key_value_heads": 2, "intermediate_size": 32, "text_hidden_dim": 16, "num_text_layers": 2}
        | {"text_num_attention_heads": 2, "text_num_key_value_heads": 2, "text_intermediate_size": 16}
        | {"axes_dims_rope": AXES},
        call(R(2, 14, 4), encoder_hidden_states=R(2, 7, 2, 16), position_ids=ids(21, 3))
        | {"encoder_attention_mask": MASK},
    ),
    "LTX2VideoTransformer3DModel": (LTX2, LTX2_CALL),
    "LTX2VideoTransformer3DModel:2.3": (
        LTX2
        | {"rope_type": "split", "gated_attn": True, "audio_gated_attn": True, "perturbed_attn": True}
        | {"cross_attn_mod": True, "audio_cross_attn_mod": True},
        LTX2_CALL | {"timestep": ids(2, 15)},
    ),
    "LTXVideoTransformer3DModel": (LTX, LTX_CALL),
    "LTXVideoTransformer3DModel:from-picture": (LTX, LTX_CALL | {"timestep": ids(2, 15)}),
    "LongCatImageTransformer2DModel": (FLUX, FLUX_CALL),
    "Lumina2Transformer2DModel": (
        {"in_channels": 4, "hidden_size": 64, "num_layers": 2, "num_refiner_layers": 1, "num_kv_heads": 2}
        | {"num_attention_heads": 4, "axes_dim_rope": AXES, "cap_feat_dim": 16},
        call(PICTURE, encoder_attention_mask=MASK),
    ),
    "MiniMaxH3ImageTransformer2DModel": (
        MINIMAX,
        MINIMAX_CALL | {"image_indices": torch.arange(7, 21), "pdd_step_index": 1},
    ),
    "MiniMaxH3Transformer3DModel": (
        MINIMAX,
        MINIMAX_CALL
        | {"hidden_states": R(2, 11, 16), "video_indices": torch.arange(7, 18)}
        | {"audio_hidden_states": R(2, 3, 32), "audio_indices": torch.arange(18, 21)},
    ),
    "MochiTransformer3DModel": (
        HEADS | {"pooled_projection_dim": 24, "text_embed_dim": 16, "time_embed_dim": 8},
        call(VIDEO, encoder_attention_mask=MASK),
    ),
    "OvisImageTransformer2DModel": (FLUX, FLUX_CALL),
    "PAN2Transformer3DModel": (
        OUT | {"num_refiner_layers": 1, "text_embed_dim": 16, "rope_axes_dim": AXES},
        call(VIDEO),
    ),
    "PixArtTransformer2DModel": (PIXART, call(PICTURE, encoder_attention_mask=MASK)),
    "QwenImage21Transformer2DModel": (
        OUT | {"context_in_dim": 16, "axes_dims_rope": AXES},
        call(R(2, 16, 4), img_shapes=[[(1, 4, 4)]] * 2, img_mask=(torch.arange(11) >= 7).expand(2, -1)),
    ),
    "QwenImageTransformer2DModel": (
        QWEN,
        call(IMAGE, encoder_hidden_states_mask=MASK, img_shapes=[(1, 3, 5)]),
    ),
    "QwenImageTransformer2DModel:edit": (
        QWEN | {"zero_cond_t": True},
        call(IMAGE, img_shapes=[[(1, 3, 3), (1, 2, 3)]] * 2),
    ),
    "SkyReelsV2Transformer3DModel": (WAN, call(VIDEO)),
    "SkyReelsV2Transformer3DModel:causal": (
        WAN | {"num_frame_per_block": 3},
        call(R(2, 4, 9, 6, 2), timestep=ids(2, 9), enable_diffusion_forcing=True),
    ),
    "UNetMotionModel": (
        {
            "block_out_channels": (16, 16),
            "layers_per_block": 1,
            "norm_num_groups": 4,
            "cross_attention_dim": 16,
        }
        | {"down_block_types": ("CrossAttnDownBlockMotion", "DownBlockMotion")}
        | {"up_block_types": ("UpBlockMotion", "CrossAttnUpBlockMotion")},
        {"sample": VIDEO, "timestep": TIME[0], "encoder_hidden_states": TEXT.repeat_interleave(3, 0)},
    ),
    "WanAnimateTransformer3DModel": (
        WAN_PICTURE
        | {"in_channels": 12, "latent_channels": 4, "motion_encoder_size": 8, "motion_style_dim": 8}
        | {"motion_encoder_channel_sizes": {"4": 8, "8": 8}, "motion_dim": 4, "motion_encoder_dim": 8}
        | {"face_encoder_hidden_dim": 8, "inject_face_latents_blocks": 2},
        WAN_PICTURE_CALL
        | {"hidden_states": R(2, 12, 3, 6, 10), "pose_hidden_states": R(2, 4, 2, 6, 10)}
        | {"face_pixel_values": R(2, 3, 5, 8, 8)},
    ),
    "WanTransformer3DModel": (WAN, call(VIDEO, timestep=ids(2, 45))),
    "WanTransformer3DModel:from-picture": (WAN_PICTURE, WAN_PICTURE_CALL),
    "WanVACETransformer3DModel": (
        WAN | {"vace_layers": [0, 1], "vace_in_channels": 4},
        call(VIDEO, control_hidden_states=R(2, 4, 3, 6, 10)),
    ),
    "ZImageTransformer2DModel": (
        {"in_channels": 4, "dim": 96, "n_layers": 2, "n_refiner_layers": 1, "n_heads": 4, "n_kv_heads": 4}
        | {"cap_feat_dim": 16, "axes_dims": [8, 8, 8]},
        {"x": list(R(2, 4, 1, 6, 10)), "t": TIME, "cap_feats": [R(7, 16), R(40, 16)]},
    ),
}


LANGUAGE = {
    "vocab_size": 9,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "head_dim": 8,
}
LANGUAGE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = {"input_ids": ids(2, 7).long(), "attention_mask": MASK}
# Those of the miniatures are compared in their pipelines.
ENCODERS = dict.fromkeys(
    ("Gemma2Model", "GlmModel", "LlamaModel", "Qwen3Model", "SmolLM3ForCausalLM"), LANGUAGE
)
ENCODERS["Gemma3ForConditionalGeneration"] = {"text_config": LANGUAGE, "vision_config": VISION}


def build_encoder(name):
    kind = getattr(transformers, name)
    return seeded(kind(kind.config_class(**ENCODERS[name])))


def build(case):
    return seeded(getattr(diffusers, case.partition(":")[0])(**CASES[case][0]))


def seeded(model):
    """With every weight drawn afresh: some classes start with gates of zero, which would hide attention."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():
        spread = weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.3
        weight.data.normal_(float(weight.ndim == 1 and name.endswith("weight")), spread, generator=generator)
    return model.eval()
