"""The table of pipelines is that of the installed diffusers, and shapes follow from any config."""

import runpy
from pathlib import Path

import pytest

from launcher.core.recipe import recipes
from launcher.facts.calls import call_named, pipeline_names
from launcher.facts.diffusion import Configs, diffusion_shape

SCRIPT = Path(__file__).parents[2] / "scripts/pipeline_calls.py"


@pytest.mark.slow
def test_the_table_is_up_to_date():
    script = runpy.run_path(str(SCRIPT))
    assert script["TABLE"].read_text(encoding="utf-8") == script["table_text"](), f"run {SCRIPT}"


def test_every_entry_can_be_read_and_every_recipe_names_one():
    assert all(call_named(name) for name in pipeline_names())
    named = {one.pipeline for recipe in recipes().values() for one in (recipe, *recipe.checkpoints)}
    assert named - {None} <= set(pipeline_names())


@pytest.mark.parametrize(
    ("denoiser", "vae", "size", "expected"),
    [
        (  # Z-Image
            {"n_heads": 30, "dim": 3840, "n_layers": 30, "all_patch_size": [2]},
            {"block_out_channels": [128, 256, 512, 512]},
            (1024, 1024),
            (30, 128, 30, 4096),
        ),
        (  # Sana
            {"num_attention_heads": 70, "attention_head_dim": 32, "num_layers": 20, "patch_size": 1},
            {"encoder_block_out_channels": [128, 256, 512, 512, 1024, 1024]},
            (1024, 1024),
            (70, 32, 20, 1024),
        ),
        (  # LTX-Video
            {"num_attention_heads": 32, "attention_head_dim": 64, "num_layers": 28},
            {"patch_size": 4, "spatio_temporal_scaling": [True, True, True, False]},
            (512, 704, 161),
            (32, 64, 28, 16 * 22 * 21),
        ),
        (  # Wan
            {"num_attention_heads": 40, "attention_head_dim": 128, "num_layers": 40, "patch_size": [1, 2, 2]},
            {"temperal_downsample": [False, True, True]},
            (720, 1280, 81),
            (40, 128, 40, 75_600),
        ),
    ],
)
def test_heads_blocks_and_tokens_under_any_keys(denoiser, vae, size, expected):
    shape = diffusion_shape(Configs(denoiser, vae=vae), {})
    assert (shape.heads, shape.head_dim, shape.blocks, shape.tokens(*size)) == expected
