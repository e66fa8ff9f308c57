"""The worker's call of each kind of pipeline, against the call that a user of diffusers would write."""

import functools
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import dry, plan_of
from job_file import Degrees, Job, Request, Row, RowError, WorkerError, read_job
from PIL import Image

pytestmark = pytest.mark.slow
PROMPT = "a red fox"
SMALL = {"height": 64, "width": 96, "steps": 2}
STOCK_SMALL = {"height": 64, "width": 96, "num_inference_steps": 2}


def job_for(folder, **fields):
    return Job("pipeline", str(folder), "cpu", "float32", Degrees(), [], **fields)


@functools.cache
def loaded(folder):
    from weights.loading import load_pipeline

    return load_pipeline(job_for(folder))


def ours(folder, args=None, on_step=lambda *_: None, **row):
    import pipelines

    job = job_for(folder, args=args or {})
    return pipelines.generate(loaded(folder), job, Row(prompt=PROMPT, seed=5, **row), on_step) * 255


def stock(folder, kind="DiffusionPipeline", **arguments):
    import diffusers
    import processors
    import torch

    processors.make_loadable()
    pipeline = getattr(diffusers, kind).from_pretrained(folder)
    generator = torch.Generator("cpu").manual_seed(5)
    return np.asarray(pipeline(prompt=PROMPT, generator=generator, output_type="pil", **arguments)[0][0])


def assert_same(found, expected):
    assert found.shape == expected.shape
    assert expected.std() > 10
    assert np.abs(found - expected).max() <= 2


def test_a_rehearsals_size_is_not_forced_on_a_pipeline_that_has_none():
    import diffusers
    from calls.arguments import for_row

    pipeline, row = object.__new__(diffusers.DDPMPipeline), Row(prompt="", height=256, width=256, steps=2)
    assert for_row(pipeline, job_for("m", rehearse=True), row, {})["num_inference_steps"] == 2
    with pytest.raises(RowError, match="no setting for height"):
        for_row(pipeline, job_for("m"), row, {})


def test_a_list_becomes_the_tuple_that_the_call_wants(checkpoints):
    found = ours(checkpoints / "sdxl", {"original_size": [32, 48]}, **SMALL)
    assert_same(found, stock(checkpoints / "sdxl", original_size=(32, 48), **STOCK_SMALL))


@pytest.fixture
def pictures(tmp_path):
    """Two files, and the pictures in them."""
    noise = np.random.default_rng(1).integers(256, size=(2, 64, 96, 3), dtype=np.uint8)
    made = {str(tmp_path / f"{number}.png"): Image.fromarray(one) for number, one in enumerate(noise)}
    for path, picture in made.items():
        picture.save(path)
    return list(made), list(made.values())


@pytest.mark.parametrize(
    ("name", "row", "arguments"),
    [
        ("flux-schnell", {}, {}),
        (
            "flux",
            {"guidance": 2.0, "negative_prompt": "blur"},
            {"guidance_scale": 2.0, "negative_prompt": "blur", "true_cfg_scale": 4.0},
        ),
        ("qwen-image", {}, {}),
        ("qwen-image", {"guidance": 3.0}, {"true_cfg_scale": 3.0, "negative_prompt": " "}),
        ("flux2", {"guidance": 2.0}, {"guidance_scale": 2.0}),
        ("wan", {"frames": 5, "negative_prompt": "blur"}, {"num_frames": 5, "negative_prompt": "blur"}),
        ("ltx", {"frames": 9}, {"num_frames": 9}),
        ("chroma", {}, {}),
        ("pixart", {"guidance": 2.0}, {"guidance_scale": 2.0}),
    ],
)
def test_text_gives_the_stock_output_and_each_step_is_told(checkpoints, name, row, arguments):
    steps = []
    found = ours(checkpoints / name, on_step=lambda *step: steps.append(step), **SMALL, **row)
    assert_same(found, stock(checkpoints / name, **STOCK_SMALL, **arguments))
    assert steps == [(1, 2), (2, 2)]


def test_what_a_row_leaves_open_is_the_pipelines_own(checkpoints):
    assert_same(ours(checkpoints / "sdxl"), stock(checkpoints / "sdxl"))


@pytest.mark.parametrize(
    ("name", "kind", "slots", "frames"),
    [
        ("qwen-image-edit", "QwenImageEditPipeline", ["image"], None),
        ("wan-i2v", "WanImageToVideoPipeline", ["image"], 5),
        ("wan-i2v", "WanImageToVideoPipeline", ["image", "last_image"], 5),
        ("wan-ti2v", "WanImageToVideoPipeline", ["image"], 5),
        ("ltx", "LTXImageToVideoPipeline", ["image"], 9),
        ("flux", "FluxImg2ImgPipeline", ["image"], None),
        ("sdxl", "StableDiffusionXLInpaintPipeline", ["image", "mask_image"], None),
    ],
)
def test_pictures_fill_the_inputs_in_order(checkpoints, pictures, name, kind, slots, frames):
    paths, images = pictures
    arguments = dict(zip(slots, images, strict=False)) | ({"num_frames": frames} if frames else {})
    found = ours(checkpoints / name, media=paths[: len(slots)], frames=frames, **SMALL)
    assert_same(found, stock(checkpoints / name, kind, **STOCK_SMALL, **arguments))


def test_several_references_make_one_picture_of_their_size(checkpoints, pictures):
    paths, images = pictures
    found = ours(checkpoints / "flux2", media=paths, steps=2)
    assert_same(found, stock(checkpoints / "flux2", image=images, num_inference_steps=2))


@pytest.mark.parametrize(("args", "area"), [({}, 64 * 96), ({"max_area": 32 * 48}, 32 * 48)])
def test_kontext_keeps_the_asked_size_unless_given_an_area(checkpoints, pictures, args, area):
    paths, images = pictures
    folder, quick = checkpoints / "flux-kontext", {"_auto_resize": False}
    found = ours(folder, quick | args, media=paths[:1], **SMALL)
    assert found[..., 0].size == area
    assert_same(found, stock(folder, image=images[0], max_area=area, **STOCK_SMALL, **quick))


def test_a_photo_is_turned_upright_and_scaled_where_the_call_takes_no_size(checkpoints, pictures, tmp_path):
    photo, exif = pictures[1][0], Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    photo.convert("RGBA").save(tmp_path / "photo.png", exif=exif)
    upright = photo.rotate(-90, expand=True).resize((32, 48))
    args = {"strength": 0.5}
    found = ours(
        checkpoints / "sdxl", args, media=[str(tmp_path / "photo.png")], height=48, width=32, steps=4
    )
    kind = "StableDiffusionXLImg2ImgPipeline"
    assert_same(found, stock(checkpoints / "sdxl", kind, image=upright, num_inference_steps=4, **args))


@pytest.mark.parametrize("name", ["in.mp4", "in.gif"])
def test_a_video_is_read_frame_by_frame(tmp_path, name):
    from batch.encoding import encode_video
    from calls.media import read

    levels = np.arange(0, 250, 50, dtype=np.uint8).reshape(5, 1, 1, 1) * np.ones((1, 32, 48, 3), np.uint8)
    (tmp_path / "in.mp4").write_bytes(encode_video(levels, 8, {"prompt": PROMPT}))
    first, *others = map(Image.fromarray, levels)
    first.save(tmp_path / "in.gif", save_all=True, append_images=others)
    assert np.abs(np.asarray(read(str(tmp_path / name)), dtype=int) - levels).max() <= 4


def test_a_rows_own_setting_wins_over_the_launchs_arguments(checkpoints):
    import pipelines

    request = Request(output="", prompts=[PROMPT], steps=28)
    job = replace(job_for("", args={"num_inference_steps": 4}), requests=[request])
    rows = request.row(PROMPT), request.row(PROMPT, steps=9)
    calls = [pipelines.prepare_call(loaded(checkpoints / "flux"), job, row)[1] for row in rows]
    assert [call["num_inference_steps"] for call in calls] == [4, 9]


@pytest.mark.parametrize(
    ("name", "row", "words"),
    [
        ("flux", {"height": 72}, "multiples of 16: use 64, not 72"),
        ("flux", {"frames": 5}, "no setting for frames"),
        ("flux", {"media": ["absent.png"]}, "cannot read absent.png"),
        ("flux", {"media": [__file__]}, "neither a picture nor a video"),
        ("flux", {"args": {"max_sequence_length": 600}}, "cannot be greater than 512"),
        ("flux2", {"negative_prompt": "blur"}, "no setting for negative prompt"),
        ("flux-kontext", {"media": 2}, r"at most 1 picture \(image\), and was given 2"),
        ("qwen-image-edit", {}, "given no image: add one with --media"),
        ("sdxl", {"media": 1, "steps": 2}, "would make none of its 2 steps"),
        ("wan", {"frames": 8}, "use 9, not 8"),
        ("wan", {"media": 1}, "takes no picture"),
        ("wan-ti2v", {"media": 2}, "at most 1 picture"),
        ("wan-i2v", {}, "needs its image: give --media"),
    ],
)
def test_a_bad_row_is_refused_without_a_model(checkpoints, pictures, name, row, words):
    import pipelines

    row = row | ({"media": pictures[0][: row["media"]]} if isinstance(row.get("media"), int) else {})
    job = job_for(checkpoints / name, args=row.pop("args", {}))
    with pytest.raises(RowError, match=words):
        pipelines.prepare_call(loaded(checkpoints / name), job, Row(prompt=PROMPT, **row))


def test_a_call_that_fails_leaves_the_next_as_it_would_be(checkpoints, tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "small.png")
    before = ours(checkpoints / "flux2", **SMALL)
    with pytest.raises(RowError, match="Image too small"):
        ours(checkpoints / "flux2", media=[str(tmp_path / "small.png")], **SMALL)
    assert np.array_equal(ours(checkpoints / "flux2", **SMALL), before)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("StableAudioPipeline", "makes audios"),
        ("MarigoldDepthPipeline", "makes prediction"),
        ("AutoencoderKL", "has no pipeline named AutoencoderKL"),
        ("InventedPipeline", "has no pipeline named InventedPipeline"),
    ],
)
def test_a_class_that_cannot_run_is_refused(tmp_path, name, words):
    import pipelines

    (tmp_path / "model_index.json").write_text(f'{{"_class_name": "{name}"}}')
    with pytest.raises(WorkerError, match=words):
        pipelines.check_args(job_for(tmp_path))


@pytest.mark.parametrize("layout", ["bfhwc", "bfchw", "bcfhw", "fhwc"])
def test_a_video_of_any_layout_comes_out_as_frames(layout):
    from types import SimpleNamespace

    import torch
    from calls.outputs import pixels_of

    video = torch.rand(1, 5, 8, 6, 3, generator=torch.Generator().manual_seed(0))
    assert np.array_equal(
        pixels_of(SimpleNamespace(videos=torch.einsum(f"bfhwc->{layout}", video))), video[0]
    )


@pytest.mark.parametrize(("name", "frames"), [("sdxl", None), ("flux2", None), ("wan-i2v", 5)])
def test_a_miniature_is_cut_from_configs_alone_and_needs_no_media(checkpoints, tmp_path, name, frames):
    import miniatures
    import pipelines

    shutil.copytree(checkpoints / name, tmp_path / name, ignore=shutil.ignore_patterns("*.safetensors"))
    job, row = job_for(tmp_path / name, rehearse=True), Row(prompt=PROMPT, frames=frames, **SMALL)
    first, second = (pipelines.generate(miniatures.for_job(job), job, row, lambda *_: None) for _ in range(2))
    assert_same(first * 255, second * 255)


@pytest.mark.parametrize(
    ("model", "miniature"),
    [
        *((name, name) for name in ("flux", "flux-kontext", "flux2", "qwen-image", "qwen-image-edit", "sd3")),
        *((f"wan2.2{task}", f"wan{task}") for task in ("", "-i2v", "-ti2v")),
    ],
)
def test_each_preset_rehearses_with_a_miniature_of_its_kind(tmp_path, model, miniature):
    import miniatures

    (tmp_path / "job.json").write_text(
        plan_of(dry(f"model={model} platform=cpu rehearse=true")).files["job.json"]
    )
    assert miniatures.name_for(read_job(tmp_path / "job.json")) == miniature
