"""A file in place of the transformer, against stock diffusers with the weights that it stands for."""

import shutil

import pytest
from job_file import Lora, WorkerError
from workers.jobs import Outcome, distance, request, run_together, write_job
from workers.weight_files import (
    BLOCKS,
    PROMPT,
    SIDE,
    gap,
    job_for,
    loaded,
    lora,
    ones,
    original_flux,
    picture,
    saved,
    saved_gguf,
    scaled_fp8,
    stock,
    weights,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flux(checkpoints):
    return checkpoints / "flux"


@pytest.fixture(scope="module")
def bare(flux, tmp_path_factory):
    """The pipeline without its transformer's weights."""
    folder = tmp_path_factory.mktemp("bare") / "flux"
    shutil.copytree(flux, folder)
    next(folder.glob("transformer/*.safetensors")).unlink()
    return folder


def with_weights(flux, meant, *loras):
    """`meant` has FLUX's own names, and is brought back by the order in which they were made."""
    import torch

    pipeline, own = stock(flux, *loras), weights(flux)
    sizes = torch.tensor([one.numel() for one in own.values()])
    places = dict(zip(own, torch.arange(sizes.sum()).split(sizes.tolist()), strict=True))
    places = {key: place.view(own[key].shape) for key, place in places.items()}
    flat = torch.empty(int(sizes.sum()))
    for key, place in original_flux(places).items():
        flat[place] = meant[key]
    for key, parameter in pipeline.transformer.named_parameters():
        if ".lora_" not in key:
            parameter.data = flat[places[key.replace(".base_layer", "")]]
    return pipeline


def all_in_one(own):
    tensors = {f"model.diffusion_model.{key}": one for key, one in original_flux(own).items()}
    return tensors | {"vae.decoder.conv_in.weight": ones(2, 2)}


@pytest.mark.parametrize("layout", [dict, original_flux, all_in_one])
def test_each_layout(flux, bare, tmp_path, layout):
    path = saved(tmp_path / "model.safetensors", layout(weights(flux)))
    assert gap(picture(loaded(job_for(bare, transformer=path))), picture(stock(flux))) < 1


def test_a_folder(flux, bare):
    assert gap(picture(loaded(job_for(bare, transformer=str(flux)))), picture(stock(flux))) < 1


def test_fp8_stays_at_one_byte(flux, bare, tmp_path):
    import torch

    narrow = {key: one.to(torch.float8_e4m3fn) for key, one in original_flux(weights(flux)).items()}
    pipeline = loaded(job_for(bare, transformer=saved(tmp_path / "fp8.safetensors", narrow)))
    blocks = list(pipeline.transformer.transformer_blocks.parameters())
    assert sum(one.nbytes for one in blocks) < 1.1 * sum(one.numel() for one in blocks)
    expected = with_weights(flux, {key: one.float() for key, one in narrow.items()})
    assert gap(picture(pipeline), picture(expected)) < 1


def test_the_second_expert(checkpoints, tmp_path):
    import torch

    first = weights(checkpoints / "wan")
    job = job_for(checkpoints / "wan", transformer_2=saved(tmp_path / "low.safetensors", first))
    assert torch.equal(loaded(job).transformer_2.proj_out.weight, first["proj_out.weight"])


def without(tensors, part):
    return {key: one for key, one in tensors.items() if part not in key}


MISFITS = {
    "lacks 1 of": lambda own: without(own, "x_embedder.bias"),
    "lacks txt_in": lambda own: without(original_flux(own), "txt_in"),
    "such as time_text_embed.guidance": lambda own: without(original_flux(own), "guidance"),
    r"x_embedder.weight is \(2, 2\)": lambda own: own | {"x_embedder.weight": ones(2, 2)},
    "which the model lacks": lambda own: own | {"transformer_blocks.9.attn.to_q.weight": ones(2, 2)},
    "not one FP8 scale": lambda own: own | {"x_embedder.weight_scale": ones(3, 3)},
    "int8": lambda own: own | {"x_embedder.weight": own["x_embedder.weight"].char()},
}


@pytest.mark.parametrize("message", MISFITS)
def test_a_misfit_is_refused(flux, bare, tmp_path, message):
    from weights import single_file

    path = saved(tmp_path / "model.safetensors", MISFITS[message](weights(flux)))
    with pytest.raises(WorkerError, match=message):
        single_file.check(job_for(bare, transformer=path))


def test_two_loras_on_each_kind_of_weights_alone_and_split(flux, bare, tmp_path):
    own, original = weights(flux), original_flux(weights(flux))
    settings = {"transformer.r": 4, "transformer.lora_alpha": 2, "transformer.target_modules": ["to_q"]}
    first = saved(tmp_path / "first.safetensors", lora(own, BLOCKS))
    second = saved(tmp_path / "second.safetensors", lora(own, "to_q", seed=1), settings)
    loras = [{"source": first, "scale": 0.7}, {"source": second, "scale": -0.5}]
    tensors, meant_by_fp8 = scaled_fp8(original)
    fp8 = saved(tmp_path / "scaled.safetensors", tensors)
    gguf, meant_by_gguf = saved_gguf(tmp_path / "Q8_0.gguf", original)
    expected = {
        path: with_weights(flux, meant, (first, 0.7, {}), (second, -0.5, {}))
        for path, meant in ((None, original), (fp8, meant_by_fp8), (gguf, meant_by_gguf))
    }
    for path in (fp8, gguf):
        ours = loaded(job_for(bare, *(Lora(**one) for one in loras), transformer=path))
        assert gap(picture(ours), picture(expected[path])) < 2
    assert gap(picture(expected[None]), picture(stock(flux))) > 20

    cases = [(None, "ulysses"), (None, "tp"), (fp8, "tp"), (gguf, "ulysses"), (gguf, "tp")]
    work = [request([PROMPT], SIDE, SIDE)]
    *folders, refused = (
        write_job(tmp_path / str(n), "flux", {axis: 2}, work, flux, transformer=path, loras=loras)
        for n, (path, axis) in enumerate(cases)
    )
    rehearsal = write_job(tmp_path / "rehearsal", "flux", {"tp": 2}, work, loras=loras, heads=4)
    run_together(2, [*folders, refused, rehearsal])
    for folder, (path, _) in zip(folders, cases, strict=False):
        assert distance(folder / "outputs/0/0000.png", picture(expected[path], "pil")) <= 2
    assert "use Ulysses or ring" in Outcome(refused).read("error")[0]
    assert [event["passed"] for event in Outcome(rehearsal).events("rehearsal")] == [True]
