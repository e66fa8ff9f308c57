"""Any pipeline is checked by its own files, a preset brings its card, and a new model needs no Python."""

import json
import shlex

import pytest
from helpers import codes, dry, finding, plan_of
from PIL import Image

from launcher import api
from launcher.core import recipe
from launcher.core.errors import UsageError
from launcher.memory.pipeline_activations import work_of
from launcher.rules.rows import row_checker

H200 = "platform=cuda platform.device=H200 platform.devices=8"
SETTINGS = ("height", "width", "steps", "guidance", "frames", "fps")
WAN_VAE = {"scale_factor_spatial": 8, "scale_factor_temporal": 4}


@pytest.fixture
def saved(tmp_path):
    """The configs of a small checkpoint, as overrides."""

    def save(pipeline, name="mine", vae=None, index=None, **config):
        shape = {"num_attention_heads": 4, "attention_head_dim": 16, "num_layers": 2, "patch_size": 2}
        files = {
            "model_index.json": {"_class_name": pipeline} | (index or {}),
            "transformer/config.json": shape | config,
            "vae/config.json": vae or {"block_out_channels": [8] * 4},
        }
        for path, content in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(json.dumps(content))
        return f"{H200} model.path={tmp_path / name}"

    return save


@pytest.fixture
def picture(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "in.png")
    return str(tmp_path / "in.png")


def job(words, **fields):
    return json.loads(plan_of(dry(words, **fields)).files["job.json"])


def settings(found):
    return tuple(found["requests"][0][key] for key in SETTINGS)


@pytest.mark.parametrize(
    ("preset", "edits", "pipeline", "expected"),
    [
        ("flux", False, "Flux", (1024, 1024, 28, 3.5, None, None)),
        ("flux-schnell", False, "Flux", (1024, 1024, 4, 0, None, None)),
        ("flux-kontext", True, "FluxKontext", (None, None, 28, 2.5, None, None)),
        ("flux2", False, "Flux2", (None, None, 50, 4, None, None)),
        ("qwen-image-edit", True, "QwenImageEdit", (None, None, 50, 4, None, None)),
        ("wan2.2", False, "Wan", (720, 1280, 40, 4, 81, 16)),
        ("wan2.2-i2v", True, "WanImageToVideo", (None, None, 40, 3.5, 81, 16)),
        ("wan2.2-ti2v", True, "Wan", (704, 1280, 50, 5, 121, 24)),
    ],
)
def test_a_preset_plans_offline_with_its_card(preset, edits, pipeline, expected, picture):
    found = job(f"{H200} model={preset} parallel=usp4", media=[picture] * edits)
    assert (found["pipeline"], settings(found)) == (f"{pipeline}Pipeline", expected)


def test_wans_second_scale_and_negative_prompt_go_only_where_they_count(saved):
    card = job(f"{H200} model=wan2.2")
    assert card["args"] == {"guidance_scale_2": 3}
    assert card["requests"][0]["negative_prompt"].startswith("色调艳丽")
    unguided = job(f"{H200} model=wan2.2 image.guidance=1")
    assert (unguided["args"], unguided["requests"][0]["negative_prompt"]) == ({}, None)
    one_transformer = f"model=wan2.2 {saved('WanPipeline', vae=WAN_VAE)}"
    assert job(one_transformer)["args"] == {}
    assert codes(dry(f"{one_transformer} +engine.args.guidance_scale_2=3")) == {"pipeline-argument"}


def test_a_presets_card_holds_for_a_renamed_checkpoint_unless_its_files_tell_another(saved):
    assert settings(job(f"model=flux-schnell {saved('FluxPipeline')}"))[2:4] == (4, 0)
    five_billion = saved("WanPipeline", "other", WAN_VAE, {"expand_timesteps": True})
    assert settings(job(f"model=wan2.2 {five_billion}")) == (704, 1280, 50, 5, 121, 24)


@pytest.mark.parametrize("pipeline", ["FluxPipeline", "QwenImagePipeline", "WanPipeline", "SanaPipeline"])
def test_any_pipeline_keeps_its_own_defaults_whatever_its_name(saved, pipeline):
    found = job(f"model=pipeline {saved(pipeline, 'z-image-turbo-schnell-4steps')}")
    assert (found["pipeline"], found["args"], set(settings(found))) == (pipeline, {}, {None})
    assert found["requests"][0]["negative_prompt"] is None


def test_an_edit_checkpoint_under_a_text_preset_edits_only_when_given_a_picture(saved, picture):
    words = f"model=flux {saved('FluxKontextPipeline')}"
    assert job(words)["pipeline"] == "FluxPipeline"
    assert job(words, media=[picture])["pipeline"] == "FluxKontextPipeline"


def test_an_edit_preset_edits_with_weights_that_were_saved_for_text(saved, picture):
    found = job(f"model=flux-kontext {saved('FluxPipeline')}", media=[picture])
    assert found["pipeline"] == "FluxKontextPipeline"


def test_an_argument_keeps_its_leading_underscore():
    assert job(f"{H200} model=flux-kontext +engine.args._auto_resize=false")["args"] == {
        "_auto_resize": False
    }


def test_none_is_pythons_unless_text_is_due(saved):
    words = "+engine.args.prompt_2=None +engine.args.sigmas=None"
    job = json.loads(plan_of(dry(f"model=pipeline {saved('FluxPipeline')} {words}")).files["job.json"])
    assert job["args"] == {"prompt_2": "None", "sigmas": None}


def test_null_is_not_taken_for_none_in_silence(saved):
    run = dry(f"model=pipeline {saved('SanaSprintPipeline')} +engine.args.intermediate_timesteps=null")
    assert "write None" in finding(run, "pipeline-argument").message


@pytest.mark.parametrize(
    ("argument", "advice"), [("num_images_per_prompt=2", "image.count"), ("strength=0.5", "--media")]
)
def test_an_argument_that_is_given_otherwise_says_how(argument, advice):
    refusal = finding(dry(f"{H200} model=flux +engine.args.{argument}"), "pipeline-argument")
    assert advice in refusal.fix and "(command line)" in refusal.settings[0]


def test_a_setting_is_turned_off_as_caching_is():
    run = dry(f"{H200} model=flux engine.quantization=none model.lora=none model.transformer=none")
    assert run.launch.spec == dry(f"{H200} model=flux").launch.spec


def test_wans_small_model_takes_no_last_frame(picture):
    assert codes(dry(f"{H200} model=wan2.2-ti2v", media=[picture] * 2)) == {"pipeline-media"}
    assert not codes(dry(f"{H200} model=wan2.2-i2v", media=[picture] * 2))


def test_only_an_edit_attends_to_its_input(saved, picture):
    def needed(pipeline):
        words = f"model=pipeline {saved(pipeline, name=pipeline)} image.height=64 image.width=64"
        launch = dry(words, media=[picture]).launch
        return work_of(launch, launch.diffusion).tokens

    assert needed("FluxKontextPipeline") - needed("FluxImg2ImgPipeline") == 4096


def test_a_lora_is_kept_when_the_axis_must_go():
    refusal = finding(dry(f"{H200} model=sd3 parallel=usp2 model.lora=a/b"), "weight-files-unused")
    assert set(refusal.overrides) == {"backend=diffusers", "parallel.ulysses=1"}


def test_a_transformers_folder_is_no_pipeline(saved):
    words = saved("FluxPipeline", _class_name="FluxTransformer2DModel")
    assert codes(dry(f"model=pipeline {words}/transformer")) == {"pipeline-kind"}


def test_the_class_of_unseen_files_is_left_to_the_worker(picture):
    assert job(f"{H200} model=qwen-image-edit model.path=/far/mine", media=[picture])["pipeline"] is None


@pytest.mark.parametrize(
    ("preset", "pipeline", "words", "code"),
    [
        ("flux", "SanaPipeline", "", "model-family"),
        ("wan2.2", "FluxPipeline", "", "model-family"),
        ("qwen-image-edit", "QwenImagePipeline", "", "model-family"),
        ("hf", "WanPipeline", "", "model-family"),
        ("pipeline", "ChromaPipeline", "image.height=72", "image-size"),
        ("pipeline", "StableDiffusionPipeline", "image.width=100", "image-size"),
        ("pipeline", "WanPipeline", "image.frames=8", "video-frames"),
        ("pipeline", "SanaPipeline", "image.frames=5 image.fps=8 image.format=mp4", "pipeline-setting"),
        ("pipeline", "WanPipeline", "image.fps=8 image.format=png", "pipeline-setting"),
        ("pipeline", "SanaPipeline", "+engine.args.strength=0.5", "pipeline-argument"),
        ("pipeline", "SanaPipeline", "+engine.args.eta=much", "pipeline-argument"),
        ("pipeline", "SanaPipeline", "image.guidance=1 +engine.args.negative_prompt=blur", "guidance-unused"),
    ],
)
def test_a_refusal_comes_with_a_fix_that_passes(saved, preset, pipeline, words, code):
    words = f"model={preset} {saved(pipeline, vae=WAN_VAE)} {words}"
    refused = dry(words)
    assert codes(refused) == {code}
    assert not codes(dry([*shlex.split(words), *finding(refused, code).overrides]))


@pytest.mark.parametrize(
    ("pipeline", "pictures", "words", "expected"),
    [
        ("FluxFillPipeline", 0, "", {"pipeline-media"}),
        ("FluxFillPipeline", 2, "", set()),
        ("FluxFillPipeline", 0, "workload=serve", set()),
        ("SanaPipeline", 1, "", {"pipeline-media"}),
        ("StableDiffusionXLPipeline", 1, "+engine.args.strength=0.5 image.height=64", set()),
        ("FluxKontextPipeline", 2, "", {"pipeline-media"}),
        ("QwenImageEditPlusPipeline", 3, "", set()),
        ("Flux2Pipeline", 3, "", set()),
        ("PixArtSigmaPipeline", 0, "image.height=100", set()),
        ("DiTPipeline", 0, "parallel=cfg2 +engine.args.class_labels=[1]", set()),
        ("StableVideoDiffusionPipeline", 1, "parallel=cfg2", set()),
        ("LatentConsistencyModelPipeline", 0, "parallel=cfg2", {"axis-unsupported"}),
        ("StableDiffusionXLPipeline", 1, "+engine.args.strength=1.5", {"pipeline-argument"}),
        ("StableAudioPipeline", 0, "", {"pipeline-kind"}),
        ("KandinskyV22Pipeline", 0, "", {"pipeline-kind"}),
        ("TomorrowsPipeline", 1, "image.height=7 +engine.args.anything=1", set()),
    ],
)
def test_what_a_pipeline_takes(saved, picture, pipeline, pictures, words, expected):
    assert codes(dry(f"model=pipeline {saved(pipeline)} {words}", media=[picture] * pictures)) == expected


def test_a_small_vae_allows_smaller_steps_in_size(saved):
    assert not codes(
        dry(f"model=flux {saved('FluxPipeline', vae={'block_out_channels': [8]})} image.height=34")
    )


def test_a_row_is_blamed_only_for_its_own_settings(picture):
    check = row_checker(dry(f"{H200} model=wan2.2-i2v").launch)
    assert check({"media": [picture], "guidance": 1, "frames": 9}) == []
    rows = ({"media": None}, {"height": 100}, {"frames": 8}, {"guidance": 1, "negative_prompt": "blur"})
    for row, word in zip(rows, ("needs an input", "multiple of 16", "4k + 1", "no effect"), strict=True):
        (problem,) = check({"media": [picture]} | row)
        assert word in problem


@pytest.mark.parametrize(
    ("words", "backend"),
    [
        ("model=flux workload=serve", "vllm-omni"),
        ("model=qwen-image parallel.cfg=2", "vllm-omni"),
        ("model=sd3 parallel.cfg=2", "xdit"),
        ("model=flux workload=serve parallel=usp2", "diffusers"),
        ("model=flux workload=serve parallel=dp2", "diffusers"),
        ("model=flux workload=serve image.steps=8", "diffusers"),
        ("model=flux workload=serve engine.cache=dbcache", "diffusers"),
        ("model=qwen-image parallel.cfg=2 parallel.dp=2 image.count=2", "diffusers"),
        ("model=flux workload=serve engine.offload=encoder", "diffusers"),
        ("model=flux workload=serve engine.offload=model", "vllm-omni"),
        ("model=flux-kontext workload=serve", "diffusers"),
    ],
)
def test_diffusers_takes_over_only_what_another_backend_cannot_do(words, backend):
    judgement = dry(f"{H200} {words}")
    assert (judgement.launch.backend.name, codes(judgement)) == (backend, set())


def test_a_users_file_is_a_new_model(saved, tmp_path):
    saved("SanaPipeline")
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/sana.yaml").write_text(
        f"# @package _global_\nmodel: {{name: sana, family: pipeline, path: {tmp_path / 'mine'}}}\n"
        "image: {steps: 18, guidance: 5}\n"
    )
    run = api.plan("model=sana", *H200.split(), config_dirs=[tmp_path / "conf"])
    assert run.verdict == "accept"


def test_one_entry_of_the_table_is_a_new_family(saved, monkeypatch):
    entry = recipe.Recipe(
        "Sana",
        "image",
        recipe.recipe_for("pipeline").routes,
        classes="Sana",
        pipeline="SanaPipeline",
        checkpoints=(recipe.Checkpoint("Sana", 18, 5, size=(512, 512)),),
    )
    words = f"model=pipeline model.family=sana {saved('SanaPipeline')}"
    with pytest.raises(UsageError, match=r"model\.family cannot be sana"):
        dry(words)
    monkeypatch.setitem(recipe.recipes(), "sana", entry)
    assert settings(job(words)) == (512, 512, 18, 5, None, None)


def test_an_engine_that_is_installed_is_offered_for_one_that_is_not(tool, tmp_path):
    tool("nvidia-smi", "0, GPU-a, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0\n")
    packages = {"torch": "2.13.0", "diffusers": "0.43.0", "transformers": "5.14.0"}
    packages |= dict.fromkeys(("accelerate", "fastapi", "uvicorn", "python_multipart"), "1.0")
    tool("python", json.dumps({"packages": packages, "torch_build": "cuda"}))
    run = api.run("model=flux", "platform=cuda", "workload=serve", f"engine.python={tmp_path}/bin/python")
    assert finding(run, "missing-package").overrides == ("backend=diffusers",)
