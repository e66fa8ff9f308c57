"""Where each transformer's tokens are split and gathered again, for Ulysses and ring.

A class's own `_cp_plan` serves unless the class is listed here. Listed are those whose own plan is
incomplete, and those that only cache-dit plans: its planners rewrite attention for the whole process.
Cross-attention is left alone throughout, since each rank can keep the whole text.
"""

from dataclasses import dataclass, field
from typing import Any

from diffusers.models._modeling_parallel import ContextParallelInput as Split
from diffusers.models._modeling_parallel import ContextParallelOutput as Gather

from splits.shares import IMAGE, TEXT

# The arguments that are streams of tokens. Whatever else a plan splits has one entry for each token.
STREAMS = {"hidden_states": IMAGE, "x": IMAGE, "visual_embed": IMAGE, "encoder_hidden_states": TEXT}
SELF_ATTENTION = ("attn", "attn1", "attention", "self_attention")


class FirstTokens:
    """Marks an argument that counts the first tokens of the image."""


@dataclass(frozen=True)
class TokenPlan:
    # By module, in diffusers' form; `-1` is the last of a list. None stands for the class's own plan.
    points: dict[str, Any] | None = None
    added: dict[str, Any] = field(default_factory=dict)  # more points, which may be at the same modules
    order: tuple[str, ...] = (TEXT, IMAGE)
    exchanging: tuple[str, ...] = SELF_ATTENTION  # the names of the layers whose keys are split
    not_with: dict[str, Any] = field(default_factory=dict)  # values in the config, or in the call


TOKENS, ROPE, OUT = Split(1, 3), Split(0, 2), Gather(1)
ONE = {"hidden_states": TOKENS}
BOTH = {"hidden_states": TOKENS, "encoder_hidden_states": TOKENS}
IMAGE_FIRST = (IMAGE, TEXT)


def _outputs(dim: int) -> dict[int, Split]:
    """Cosines and sines."""
    return dict.fromkeys((0, 1), Split(dim, split_output=True))


LIKE_FLUX = {"": BOTH | {"img_ids": Split(-2), "txt_ids": Split(-2)}, "proj_out": OUT}
LIKE_COG = {"transformer_blocks.0": BOTH, "proj_out": OUT}
LIKE_HUNYUAN = LIKE_COG | {"rope": _outputs(0)}
LIKE_WAN = {"rope": _outputs(1), "blocks.0": ONE, "norm_out": OUT}
LIKE_LTX = {"": ONE | {"timestep": Split(1, 2)}, "rope": _outputs(-2), "proj_out": OUT}
COG_ROPE = {"transformer_blocks.*": {"image_rotary_emb": ROPE}}
CONTROLS = {"": {"controlnet_block_samples": TOKENS, "controlnet_single_block_samples": TOKENS}}
Z_IMAGE_LAYERS = {"freqs_cis": TOKENS, "noise_mask": Split(1, 2)}

PLANS = {
    "AnyFlowTransformer3DModel": TokenPlan(
        {"blocks.0": ONE, "blocks.*": {"temb": Split(1, 4), "rotary_emb": Split(2, 4)}, "norm_out": OUT}
    ),
    "BriaFiboTransformer2DModel": TokenPlan(LIKE_FLUX, {"": {"text_encoder_layers": TOKENS}}),
    "ChromaTransformer2DModel": TokenPlan(LIKE_FLUX),
    "CogVideoXTransformer3DModel": TokenPlan(LIKE_COG, COG_ROPE),
    "CogView3PlusTransformer2DModel": TokenPlan(LIKE_COG),
    "CogView4Transformer2DModel": TokenPlan(LIKE_COG, COG_ROPE),
    "ConsisIDTransformer3DModel": TokenPlan(
        {"transformer_blocks.0": BOTH, "transformer_blocks.-1": OUT}, COG_ROPE
    ),
    "DiTTransformer2DModel": TokenPlan({"transformer_blocks.0": ONE, "proj_out_2": OUT}),
    "ErnieImageTransformer2DModel": TokenPlan(
        {
            "layers.0": {"x": Split(0)},
            "layers.*": {"rotary_pos_emb": Split(1), "temb": Split(0)},
            "final_norm": Gather(0),
        }
    ),
    "Flux2Transformer2DModel": TokenPlan(LIKE_FLUX, not_with={"kv_cache_mode": "extract"}),
    "FluxTransformer2DModel": TokenPlan(added=CONTROLS),
    "HeliosTransformer3DModel": TokenPlan(
        {"blocks.*.attn1": ONE | {"rotary_emb": TOKENS}, "blocks.*.attn2": ONE, "blocks.*.ffn": ONE},
        dict.fromkeys(("blocks.*.attn1", "blocks.*.attn2", "blocks.*.ffn"), OUT),
        not_with={"is_amplify_history": True},
    ),
    "HunyuanImageTransformer2DModel": TokenPlan(LIKE_HUNYUAN, order=IMAGE_FIRST),
    "HunyuanVideoTransformer3DModel": TokenPlan(
        LIKE_HUNYUAN, {"*transformer_blocks.*": {"num_tokens": FirstTokens()}}, IMAGE_FIRST
    ),
    "JoyImageEditTransformer3DModel": TokenPlan(
        {"double_blocks.0": BOTH, "double_blocks.*": {"image_rotary_emb": ROPE}, "proj_out": OUT},
        order=IMAGE_FIRST,
    ),
    "Kandinsky5Transformer3DModel": TokenPlan(
        {
            "visual_transformer_blocks.0": {"visual_embed": TOKENS},
            "visual_transformer_blocks.*": {"rope": Split(1)},
            "visual_transformer_blocks.-1": OUT,
        },
        not_with={"attention_type": "nabla"},
    ),
    "Krea2Transformer2DModel": TokenPlan(
        {"rotary_emb": _outputs(0), "transformer_blocks.0": ONE, "transformer_blocks.-1": OUT}
    ),
    "LTX2VideoTransformer3DModel": TokenPlan(
        LIKE_LTX, {"cross_attn_rope": _outputs(-2)}, exchanging=("attn1", "video_to_audio_attn")
    ),
    "LTXVideoTransformer3DModel": TokenPlan(LIKE_LTX),
    "LongCatImageTransformer2DModel": TokenPlan(LIKE_FLUX),
    "OvisImageTransformer2DModel": TokenPlan(LIKE_FLUX),
    "PAN2Transformer3DModel": TokenPlan(order=IMAGE_FIRST),
    "PixArtTransformer2DModel": TokenPlan({"transformer_blocks.0": ONE, "proj_out": OUT}),
    "QwenImageTransformer2DModel": TokenPlan(added={"": {"controlnet_block_samples": TOKENS}}),
    "SkyReelsV2Transformer3DModel": TokenPlan(LIKE_WAN, {"blocks.*": {"temb": Split(2, 4)}}),
    "WanVACETransformer3DModel": TokenPlan(
        LIKE_WAN, {"vace_blocks.0": {"control_hidden_states": TOKENS}, "vace_blocks.*": ONE}
    ),
    "ZImageTransformer2DModel": TokenPlan(
        {"noise_refiner.0": {"x": TOKENS}, "noise_refiner.*": Z_IMAGE_LAYERS, "noise_refiner.-1": OUT},
        {"layers.0": {"x": TOKENS}, "layers.*": Z_IMAGE_LAYERS, "layers.-1": OUT},
    ),
}


def token_plan(model_class: Any) -> TokenPlan | None:
    own = TokenPlan() if getattr(model_class, "_cp_plan", None) else None
    return PLANS.get(model_class.__name__, own)
