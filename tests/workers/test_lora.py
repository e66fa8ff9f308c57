"""LoRAs in the worker, against stock diffusers."""

import json
import re

import pytest
from job_file import Lora, WorkerError
from workers.weight_files import (
    BLOCKS,
    gap,
    job_for,
    kohya,
    loaded,
    lora,
    ones,
    original_flux,
    picture,
    saved,
    stock,
    weights,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flux(checkpoints):
    return checkpoints / "flux"


def clip(flux):
    own = {
        f"text_model.{key.removeprefix('text_model.')}": one
        for key, one in weights(flux, "text_encoder").items()
    }
    return {key: one for key, one in own.items() if "_proj" in key or ".fc" in key}


def xlabs(own):
    def name(layer):
        return layer.replace("img_attn.", "processor.") + "_lora1"

    return lora(original_flux(own), r"img_attn\.(qkv|proj)", name, ("down", "up"))


FORMATS = {
    "diffusers": lambda flux: lora(weights(flux), BLOCKS) | lora(clip(flux), "", "text_encoder.{}".format),
    "kohya": lambda flux: kohya(original_flux(weights(flux)), "double") | kohya(clip(flux), "", "lora_te1_"),
    "comfyui": lambda flux: lora(
        original_flux(weights(flux)), "double", "diffusion_model.{}".format, ("lora_down", "lora_up")
    ),
    "xlabs": lambda flux: xlabs(weights(flux)),
}


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_gives_the_stock_picture(flux, tmp_path, form):
    path = saved(tmp_path / "style.safetensors", FORMATS[form](flux))
    ours = picture(loaded(job_for(flux, Lora(str(tmp_path), 0.7))))
    assert gap(ours, picture(stock(flux, (path, 0.7, {})))) < 1
    assert gap(ours, picture(stock(flux))) > 10


def test_pefts_own_folder_keeps_its_alpha(flux, tmp_path):
    own = weights(flux)
    saved(tmp_path / "peft/adapter_model.safetensors", lora(own, "to_[qv]", "base_model.model.{}".format))
    settings = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, "target_modules": ["to_q", "to_v"]}
    (tmp_path / "peft/adapter_config.json").write_text(json.dumps(settings))
    same = saved(tmp_path / "same.safetensors", lora(own, "to_[qv]"))
    ours = loaded(job_for(flux, Lora(str(tmp_path / "peft"))))
    assert gap(picture(ours), picture(stock(flux, (same, 2.0, {})))) < 1


@pytest.mark.parametrize(
    ("name", "component", "make"),
    [
        ("sdxl", "unet", lambda own: kohya(own, "attn[12]")),
        ("qwen-image", "transformer", lambda own: kohya(own, BLOCKS)),
    ],
)
def test_other_pipelines(checkpoints, tmp_path, name, component, make):
    checkpoint = checkpoints / name
    path = saved(tmp_path / "style.safetensors", make(weights(checkpoint, component)))
    ours = picture(loaded(job_for(checkpoint, Lora(path, 0.7))))
    assert gap(ours, picture(stock(checkpoint, (path, 0.7, {})))) < 1


@pytest.mark.parametrize(
    ("name", "expert", "changed"),
    [
        ("style", "auto", ["transformer"]),
        ("style_low_noise", "auto", ["transformer_2"]),
        ("style_low_noise", "high", ["transformer"]),
        ("style", "both", ["transformer", "transformer_2"]),
    ],
)
def test_a_lora_reaches_its_expert(checkpoints, tmp_path, name, expert, changed):
    path = saved(tmp_path / f"{name}.safetensors", lora(weights(checkpoints / "wan"), BLOCKS))
    pipeline = loaded(job_for(checkpoints / "wan", Lora(path, 0.7, expert)))
    layers = {one: getattr(pipeline, one).blocks[0].attn1.to_q for one in ("transformer", "transformer_2")}
    scales = {one: list(layer.scaling.values()) for one, layer in layers.items() if hasattr(layer, "scaling")}
    assert scales == {one: [0.7] for one in changed}


def renamed(tensors, old, new):
    return {key.replace(old, new): tensor for key, tensor in tensors.items()}


QUERY = "transformer.transformer_blocks.0.attn.to_q"
MISFITS = {
    "a block too many": (lambda own, good: good | renamed(good, "blocks.0", "blocks.7"), "blocks.7"),
    "narrow inputs": (lambda own, good: good | {f"{QUERY}.lora_A.weight": ones(4, 4)}, "inputs, not 4"),
    "wide outputs": (lambda own, good: good | {f"{QUERY}.lora_B.weight": ones(999, 4)}, "999"),
    "half a pair": (lambda own, good: dict(list(good.items())[:-1]), "lora_B"),
    "the second encoder": (
        lambda own, good: good | {"text_encoder_2.q.lora_A.weight": ones(4, 4)},
        "text_encoder_2",
    ),
    "magnitudes": (lambda own, good: good | {f"{QUERY}.dora_scale": ones(4, 4)}, "dora_scale"),
    "lost in conversion": (lambda own, good: kohya(original_flux(own), "double|img_in"), "lora_unet_img_in"),
}


@pytest.mark.parametrize("case", MISFITS)
def test_a_misfit_is_refused_without_any_weights(flux, tmp_path, case):
    from weights import lora_check

    for config in [flux / "model_index.json", *flux.glob("*/config.json")]:
        (copy := tmp_path / config.relative_to(flux)).parent.mkdir(exist_ok=True)
        copy.write_bytes(config.read_bytes())
    make, named = MISFITS[case]
    good = lora(own := weights(flux), BLOCKS)
    lora_check.check(job_for(tmp_path, Lora(saved(tmp_path / "good.safetensors", good))))
    with pytest.raises(WorkerError, match=f"does not fit.*{re.escape(named)}"):
        lora_check.check(job_for(tmp_path, Lora(saved(tmp_path / "bad.safetensors", make(own, good)))))


def test_zeros_may_be_left_out(flux, tmp_path):
    idle = {"text_encoder_2.q.lora_A.weight": ones(4, 4), "text_encoder_2.q.lora_B.weight": 0 * ones(4, 4)}
    path = saved(tmp_path / "style.safetensors", lora(weights(flux), BLOCKS) | idle)
    assert loaded(job_for(flux, Lora(path))).get_active_adapters() == ["adapter0"]
