"""Mapped loading, offloading, quantising and tiling, in one process and against stock diffusers."""

import shutil
from pathlib import PurePath

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def job_for(folder, dtype="float32", **fields):
    from job_file import Degrees, Job

    short = {} if folder.name == "sdxl" else {"max_sequence_length": 16}
    return Job("pipeline", str(folder), "cpu", dtype, Degrees(), [], args=short, **fields)


def placed(job, device="cpu"):
    import torch
    from weights.loading import load_pipeline, place

    pipeline = load_pipeline(job)
    place(pipeline, job, torch.device(device))
    return pipeline


def stock(job):
    import pipelines
    import torch

    return pipelines.pipeline_class(job).from_pretrained(job.model, dtype=getattr(torch, job.dtype))


def pixels(pipeline, job, prompt="a fox", side=32):
    import pipelines
    from job_file import Row

    frames = 5 if pipelines.makes_video(job) else None
    row = Row(prompt=prompt, height=side, width=side, steps=2, frames=frames)
    return pipelines.generate(pipeline, job, row, lambda *_: None)


def weight_bytes(model):
    return sum(one.nbytes for one in model.parameters())


@pytest.mark.parametrize(
    ("name", "offload"),
    [
        ("flux", "model"),
        ("qwen-image", "group"),
        ("chroma", "encoder"),
        ("sdxl", "group"),
        ("pixart", "sequential"),
    ],
)
def test_casting_late_and_offloading_change_no_pixel(checkpoints, name, offload):
    job = job_for(checkpoints / name, "bfloat16", offload=offload)
    assert np.array_equal(pixels(placed(job), job), pixels(stock(job), job))


def test_what_must_stay_in_float32_does(checkpoints):
    import torch

    job = job_for(checkpoints / "wan", "bfloat16", offload="model")
    ours, theirs = placed(job), stock(job)
    assert ours.vae.dtype == ours.transformer_2.blocks[0].scale_shift_table.dtype == torch.float32
    theirs.vae = ours.vae
    assert np.array_equal(pixels(ours, job), pixels(theirs, job))


@pytest.mark.parametrize("offload", ["encoder", "model", "sequential"])
def test_offloaded_weights_visit_the_device_and_the_host_keeps_its_files(checkpoints, offload):
    """The meta device stands in for a card."""
    import torch

    pipeline = placed(job_for(checkpoints / "flux", offload=offload), "meta")
    clip, visits = pipeline.text_encoder, []
    layers = [one for name, one in clip.named_modules() if name.endswith("fc1")]
    before = [layer.weight.data_ptr() for layer in layers]
    layers[1].register_forward_pre_hook(lambda *_: visits.append([one.weight.is_meta for one in layers]))
    assert pipeline._execution_device.type == "meta"
    assert clip(torch.zeros(1, 4, dtype=torch.long)).last_hidden_state.is_meta
    assert visits == [[offload == "model", True]]

    assert pipeline.vae.decode(torch.zeros(1, 16, 2, 2, device="meta")).sample.is_meta
    assert [layer.weight.data_ptr() for layer in layers] == before
    assert pipeline.transformer.transformer_blocks[0].attn.to_q.weight.is_meta == (offload == "encoder")


def test_a_component_takes_its_turn_in_the_runs_format(checkpoints):
    import torch

    pipeline = placed(job_for(checkpoints / "flux", "bfloat16", offload="model"), "meta")
    clip = pipeline.text_encoder
    assert torch.float32 in {one.dtype for one in clip.parameters()}
    clip(torch.zeros(1, 4, dtype=torch.long))
    assert {(one.dtype, one.is_meta) for one in clip.parameters()} == {(torch.bfloat16, True)}


def test_a_repeated_prompt_is_not_encoded_again(checkpoints):
    job = job_for(checkpoints / "flux", offload="encoder")
    pipeline, calls = placed(job), []
    pipeline.text_encoder_2.register_forward_hook(lambda *_: calls.append(1))
    first, other, again = (pixels(pipeline, job, prompt) for prompt in ("a fox", "a hen", "a fox"))
    assert len(calls) == 2
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["flux", "sdxl"])
def test_fp8_is_diffusers_layerwise_casting(checkpoints, name):
    import pipelines

    job = job_for(checkpoints / name, quantization="fp8")
    cast = stock(job)
    (model,) = pipelines.denoisers(cast).values()
    model.enable_layerwise_casting()
    assert np.abs(pixels(placed(job), job) - pixels(cast, job)).max() < 1 / 255


@pytest.mark.parametrize(("method", "size", "error"), [("fp8", 0.3, 4), ("int8", 0.3, 1), ("nf4", 0.2, 10)])
def test_quantised_weights_are_smaller_and_the_picture_is_near(checkpoints, method, size, error):
    job = job_for(checkpoints / "qwen-image", quantization=method, offload="group")
    ours, exact = placed(job), stock(job)
    blocks = [weight_bytes(one.transformer.transformer_blocks) for one in (ours, exact)]
    assert blocks[0] < size * blocks[1]
    assert 0 < np.abs(pixels(ours, job) - pixels(exact, job)).mean() * 255 < error


def test_weights_that_are_stored_in_fp8_stay_so_and_are_exact(checkpoints, tmp_path):
    import torch
    from safetensors.torch import load_file, save_file

    folder = shutil.copytree(checkpoints / "flux", tmp_path / "flux")
    for path in [*folder.glob("transformer/*.safetensors"), *folder.glob("text_encoder_2/*.safetensors")]:
        narrow = {key: one.to(torch.float8_e4m3fn) for key, one in load_file(path).items()}
        save_file(narrow, path, {"format": "pt"})
    job = job_for(folder)
    ours, wide = placed(job), stock(job)
    assert weight_bytes(ours.transformer) < 0.35 * weight_bytes(wide.transformer)
    assert weight_bytes(ours.text_encoder_2) < weight_bytes(wide.text_encoder_2)
    assert np.array_equal(pixels(ours, job), pixels(wide, job))


def test_a_component_that_bitsandbytes_quantised_loads_as_it_is(checkpoints, tmp_path):
    """An encoder, since diffusers loads such a transformer only beside a GPU."""
    import transformers

    name, folder = "text_encoder_2", tmp_path / "flux"
    shutil.copytree(checkpoints / "flux", folder, ignore=shutil.ignore_patterns(name))
    int8 = transformers.BitsAndBytesConfig(load_in_8bit=True)
    encoder = transformers.T5EncoderModel.from_pretrained(
        checkpoints / "flux" / name, quantization_config=int8
    )
    encoder.save_pretrained(folder / name)
    job = job_for(folder, offload="encoder")
    ours = placed(job)
    assert ours.text_encoder_2.is_loaded_in_8bit
    assert np.array_equal(pixels(ours, job), pixels(stock(job), job))


def test_tiling_decodes_in_tiles(checkpoints):
    job = job_for(checkpoints / "flux", vae_tiling=True)
    tiled = stock(job)
    whole = pixels(tiled, job, side=64)
    tiled.vae.enable_tiling()
    ours = pixels(placed(job), job, side=64)
    assert np.array_equal(ours, pixels(tiled, job, side=64))
    assert not np.array_equal(ours, whole)


@pytest.mark.parametrize(
    ("names", "variant"),
    [
        ("unet/a.safetensors unet/a.fp16.safetensors vae/a.bin", None),
        ("unet/a.fp16-00001-of-00002.safetensors unet/a.bf16.safetensors vae/a.safetensors", "fp16"),
        ("unet/a.bf16.safetensors unet/a.fp16.safetensors vae/a.bf16.bin", "bf16"),
        ("replaced/a.fp16.safetensors vae/a.safetensors", None),
    ],
)
def test_a_variant_is_taken_only_where_one_is_needed(names, variant):
    from weights.files import needed_variant

    assert needed_variant(map(PurePath, names.replace("/a", "/model").split()), ["replaced"]) == variant


def test_a_broken_file_is_named_without_a_traceback(checkpoints, tmp_path):
    from job_file import WorkerError

    folder = shutil.copytree(checkpoints / "flux", tmp_path / "flux")
    (folder / "transformer/diffusion_pytorch_model.safetensors").write_bytes(b"\xff" * 64)
    with pytest.raises(WorkerError, match="transformer/diffusion_pytorch_model"):
        placed(job_for(folder))


def test_a_hub_id_loads_from_the_cache_when_offline(checkpoints, tmp_path, monkeypatch):
    from huggingface_hub import constants

    repository, commit = tmp_path / "models--some--flux", "0" * 40
    saved = stock(job_for(checkpoints / "flux"))
    saved.save_pretrained(repository / "snapshots" / commit, variant="fp16")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    job = job_for(PurePath("some/flux"))
    assert np.array_equal(pixels(placed(job), job), pixels(saved, job))
