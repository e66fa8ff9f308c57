"""The diffusers backend refuses an axis that a model lacks, with the reason and a fix that passes."""

import json

import pytest

from launcher import api

USUAL = ("platform=cuda", "platform.device=h200", "platform.devices=4", "backend=diffusers")


def folder_of(root, pipeline, model, **config):
    part = "unet" if "UNet" in model else "transformer"
    (root / part).mkdir()
    (root / "model_index.json").write_text(json.dumps({"_class_name": pipeline, part: ["diffusers", model]}))
    config |= {"_class_name": model, "num_attention_heads": 24, "attention_head_dim": 8, "num_layers": 2}
    (root / part / "config.json").write_text(json.dumps(config))
    return "model=pipeline", f"model.path={root}"


def refusal(*overrides):
    return next(
        (one for one in api.plan(*USUAL, *overrides).findings if one.code == "axis-unsupported"), None
    )


@pytest.mark.parametrize(
    ("pipeline", "model", "config", "layout", "reason"),
    [
        ("SanaPipeline", "SanaTransformer2DModel", {}, "parallel=usp2", "tokens of SanaTransformer2DModel"),
        ("StableDiffusionXLPipeline", "UNet2DConditionModel", {}, "parallel=tp2", "weights of UNet2D"),
        ("MochiPipeline", "MochiTransformer3DModel", {}, "parallel=ring2", "tokens of Mochi"),
        (
            "Kandinsky5T2VPipeline",
            "Kandinsky5Transformer3DModel",
            {"attention_type": "nabla"},
            "parallel=usp2",
            "nabla",
        ),
        (
            "Lumina2Pipeline",
            "Lumina2Transformer2DModel",
            {"num_kv_heads": 8},
            "parallel.tp=3",
            "8 key-value heads",
        ),
        ("PixArtSigmaPAGPipeline", "PixArtTransformer2DModel", {}, "parallel=cfg2", "changes attention"),
        ("FluxPipeline", "FluxTransformer2DModel", {}, "parallel=cfg2", "without a negative prompt"),
    ],
)
def test_an_axis_is_refused_with_its_reason_and_a_fix(tmp_path, pipeline, model, config, layout, reason):
    given = (*folder_of(tmp_path, pipeline, model, **config), layout)
    found = refusal(*given)
    assert reason in found.message
    assert refusal(*given, *found.overrides) is None


@pytest.mark.parametrize(
    ("pipeline", "model", "given"),
    [
        ("PixArtSigmaPipeline", "PixArtTransformer2DModel", ["parallel=cfg2_usp2"]),
        ("MochiPipeline", "MochiTransformer3DModel", ["parallel=tp2"]),
        ("StableDiffusionXLPipeline", "UNet2DConditionModel", ["parallel=cfg2"]),
        ("FluxPipeline", "FluxTransformer2DModel", ["parallel=cfg2", "negative_prompt=blurred"]),
        ("FluxPipeline", "FluxTransformer2DModel", ["parallel=cfg2", "workload=serve"]),
    ],
)
def test_an_axis_that_the_model_has_passes(tmp_path, pipeline, model, given):
    assert refusal(*folder_of(tmp_path, pipeline, model), *given) is None


@pytest.mark.parametrize(("model", "two_passes"), [("qwen-image", True), ("flux", False)])
def test_layouts_include_cfg_where_there_are_two_passes(model, two_passes):
    from launcher.config.compose import expand
    from launcher.core.spec import Parallel
    from launcher.judge import case_for, launch_of
    from launcher.judge.layouts.candidates import candidates

    (point,) = expand([f"model={model}", *USUAL])
    found = candidates(launch_of(case_for(point, {}), "dry-run"), 4, Parallel(), "diffusers")
    assert (Parallel(cfg=2, ulysses=2) in found) == two_passes
