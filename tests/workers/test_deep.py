"""--deep for the diffusers backend, with the real diffusers, transformers and cache-dit."""

import json
import re
import shutil
import sys

import pytest

from launcher import api
from launcher.core.recipe import recipe_for
from launcher.facts.deep.worker import keeping_workers

pytestmark = pytest.mark.slow
TRANSFORMER = "transformer/diffusion_pytorch_model.safetensors"
T5 = "text_encoder_2/model.safetensors"
QUERY = "transformer_blocks.0.attn.to_q"
ATTENTION = "env.DIFFUSERS_ATTN_BACKEND"


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, keeping_workers():
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield lambda *words: api.plan(
            "backend=diffusers", f"engine.python={sys.executable}", *words, deep=True
        )


@pytest.fixture
def changed(checkpoints, tmp_path):
    """A copy of a miniature in which `change` has been at one file's tensors, as overrides."""
    from safetensors.torch import load_file, save_file

    def copy(file, change, family="flux"):
        shutil.copytree(checkpoints / family, tmp_path / "model", dirs_exist_ok=True)
        tensors = change(load_file(checkpoints / family / file))
        save_file({name: one.clone() for name, one in tensors.items()}, tmp_path / "model" / file)
        return f"model={family}", f"model.path={tmp_path / 'model'}", "platform=cpu"

    return copy


def without(pattern):
    return lambda tensors: {name: one for name, one in tensors.items() if not re.search(pattern, name)}


def stored_bytes(folder, pattern=""):
    from safetensors.torch import load_file

    tensors = (one for file in folder.glob("**/*.safetensors") for one in load_file(file).items())
    return sum(tensor.nbytes for name, tensor in tensors if re.search(pattern, name))


@pytest.mark.parametrize("family", ["flux", "qwen-image", "sd3"])
def test_a_whole_pipeline_has_the_bytes_of_its_checkpoint(deep, checkpoints, family):
    check = deep(f"model={family}", f"model.path={checkpoints / family}", "platform=cpu").engine_check
    assert (check.status, check.passed[-1], check.left_out) == ("passed", "checkpoint", ())
    assert check.weights == {"rank 0": stored_bytes(checkpoints / family)}


def test_tp_halves_the_layers_of_its_plan_and_the_memory_follows(deep, checkpoints):
    folder = checkpoints / "flux"
    run = deep("model=flux", f"model.path={folder}", "platform=cpu", "parallel.tp=2", "parallel.ring=2")
    by_rows = r"(to_out\.0|to_add_out|net\.2|proj_out)\.weight"  # their biases stay whole
    split = rf"blocks\.\d+\.(.*{by_rows}|.*(to_[qkv]|_proj|net\.0\.proj|proj_mlp|linear)\.)"
    expected = stored_bytes(folder / "transformer") - stored_bytes(folder / "transformer", split) // 2
    assert run.engine_check.parts["transformer"] == expected
    assert run.launch.memory.components["transformer"] == round(4 * expected / 2**30, 3)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (
            TRANSFORMER,
            without(f"^{QUERY}.weight"),
            f"transformer's checkpoint lacks weights for {QUERY}.weight",
        ),
        (T5, without("SelfAttention.k"), "text_encoder_2's checkpoint lacks weights for encoder.block.0"),
        (TRANSFORMER, lambda old: old | {f"{QUERY}.bias": old[f"{QUERY}.bias"][:7]}, "([7], not [384])"),
        (T5, lambda old: old | {"shared.weight": old["shared.weight"][:7]}, "([7, 32], not [258, 32])"),
        (TRANSFORMER, lambda old: old | {f"{QUERY}.scale_weight": old[f"{QUERY}.bias"]}, "would drop"),
        (TRANSFORMER, lambda old: old | {k.replace(".0.", ".1.", 1): v for k, v in old.items()}, "blocks.1."),
    ],
)
def test_a_checkpoint_that_does_not_match_is_refused(deep, changed, file, change, words):
    run = deep(*changed(file, change))
    assert (run.verdict, run.engine_check.status) == ("reject", "refused")
    assert words in run.engine_check.message


def older_attention_names(tensors):
    renamed = {name.replace(".to_q.", ".query."): one for name, one in tensors.items()}
    assert renamed.keys() != tensors.keys()
    return renamed


@pytest.mark.parametrize(
    ("file", "change", "family"),
    [
        ("vae/diffusion_pytorch_model.safetensors", older_attention_names, "flux"),
        ("text_encoder/model.safetensors", without("visual|lm_head"), "qwen-image"),
        (TRANSFORMER, without("pos_embed.pos_embed"), "sd3"),  # a buffer, which the class computes
    ],
)
def test_what_the_loaders_rename_or_do_without_passes(deep, changed, file, change, family):
    check = deep(*changed(file, change, family)).engine_check
    assert (check.status, check.left_out) == ("passed", ())


def test_a_stray_tensor_is_only_noted(deep, changed):
    check = deep(*changed(TRANSFORMER, lambda old: old | {"ema.decay": old[f"{QUERY}.bias"]})).engine_check
    assert check.status == "passed"
    assert "ema.decay" in check.left_out[0]


def test_an_answer_is_not_kept_past_a_change_of_the_checkpoint(deep, changed):
    assert deep(*changed(TRANSFORMER, dict)).engine_check.status == "passed"
    assert deep(*changed(TRANSFORMER, without(QUERY))).engine_check.status == "refused"


def test_shards_of_a_variant_are_matched(deep, tmp_path):
    import miniatures

    miniatures.build("flux", heads=2).save_pretrained(tmp_path, variant="fp16", max_shard_size="100KB")
    check = deep("model=flux", f"model.path={tmp_path}", "platform=cpu").engine_check
    assert (check.passed[-1], check.weights) == ("checkpoint", {"rank 0": stored_bytes(tmp_path)})


def test_configs_alone_are_built_and_what_is_absent_is_named(deep, checkpoints, tmp_path):
    ignored = shutil.ignore_patterns("*.safetensors", "vae")
    folder = shutil.copytree(checkpoints / "flux", tmp_path / "configs", ignore=ignored)
    check = deep("model=flux", f"model.config={folder}", "platform=cpu").engine_check
    assert (check.status, check.passed[-1]) == ("passed", "model")
    assert check.weights["rank 0"] == stored_bytes(checkpoints / "flux") - stored_bytes(
        checkpoints / "flux/vae"
    )
    assert "vae" in check.left_out[0]


def test_a_quantised_component_is_not_counted(deep, changed, tmp_path):
    words = changed(TRANSFORMER, without(QUERY))
    config = tmp_path / "model/transformer/config.json"
    stored = {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}}
    config.write_text(json.dumps(json.loads(config.read_text()) | stored))
    check = deep(*words).engine_check
    assert (check.status, check.weights_gib) == ("passed", None)


@pytest.mark.parametrize(
    ("setting", "words", "fix"),
    [
        ("parallel.tp=5", "does not divide 24 attention heads", "parallel.tp=4"),
        (f"+{ATTENTION}=xformers", "Please install `xformers", f"{ATTENTION}=native"),
        (f"+{ATTENTION}=quick", "'quick' is not a valid AttentionBackendName", f"{ATTENTION}=native"),
    ],
)
def test_a_split_or_a_kernel_that_cannot_work_is_refused(deep, checkpoints, setting, words, fix):
    run = deep("model=flux", f"model.path={checkpoints / 'flux'}", "platform=cpu", setting)
    refusal = next(one for one in run.findings if one.code == "engine-refused")
    assert refusal.severity == "error"
    assert words in refusal.message
    assert [word.lstrip("+") for word in refusal.overrides] == [fix]


def test_another_models_shape_is_not_judged(deep):
    check = deep("model=flux", "model.path=/elsewhere/mine", "platform=cpu", "parallel.tp=2").engine_check
    assert (check.status, check.weights_gib) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("family", "device", "parameters"),
    [
        ("flux", "platform=cuda platform.device=H100", 11_901_408_320),
        ("qwen-image", "platform=npu platform.device=910B2", 20_430_401_088),
        (
            "sd3",
            "platform=npu platform.device=910B2",
            2_028_328_000 + 192**2 * 1536,
        ),  # and its position table
    ],
)
def test_a_preset_is_built_at_its_published_size(deep, family, device, parameters):
    check = deep(f"model={family}", *device.split()).engine_check
    assert check.status == "passed"
    others = dict(check.parts)
    assert others.pop("transformer") == 2 * parameters
    expected = {name: part.gib for name, part in recipe_for(family).parts.items()}
    assert {name: round(size / 2**30, 2) for name, size in others.items()} == expected


def test_both_transformers_of_a_video_preset_are_built_and_split(deep):
    check = deep("model=wan2.2", "platform=cuda", "platform.device=H200", "parallel.ulysses=2").engine_check
    assert check.status == "passed"
    assert check.parts["transformer"] == check.parts["transformer_2"] == pytest.approx(2 * 14.29e9, rel=0.01)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("sdxl", "parallel.cfg=2"),
        ("ltx", "parallel.ulysses=2"),
        ("wan", "parallel.ring=2"),
        ("flux2", "parallel.dp=1"),
    ],
)
def test_any_pipeline_is_built_from_its_own_files(deep, checkpoints, name, layout):
    check = deep("model=pipeline", f"model.path={checkpoints / name}", "platform=cpu", layout).engine_check
    assert (check.status, check.passed[-1], check.left_out) == ("passed", "checkpoint", ())
    assert check.weights == {"rank 0": stored_bytes(checkpoints / name)}


def test_a_replaced_transformer_is_judged_in_place_of_the_pipelines_own(deep, changed, checkpoints, tmp_path):
    words = changed(TRANSFORMER, without(QUERY))
    check = deep(*words, f"model.transformer={checkpoints / 'flux' / TRANSFORMER}").engine_check
    assert (check.status, check.weights_gib) == ("passed", None)
    assert (
        deep(*words, f"model.transformer={tmp_path / 'model' / TRANSFORMER}").engine_check.status == "refused"
    )


@pytest.mark.parametrize(("layer", "status"), [(QUERY, "passed"), (QUERY.replace(".0.", ".9."), "refused")])
def test_a_lora_goes_through_the_real_loader(deep, checkpoints, tmp_path, layer, status):
    import torch
    from safetensors.torch import save_file

    sides = {"A": (2, 384), "B": (384, 2)}
    tensors = {
        f"transformer.{one}.lora_{side}.weight": torch.ones(shape)
        for side, shape in sides.items()
        for one in {QUERY, layer}
    }
    save_file(tensors, tmp_path / "lora.safetensors")
    words = f"model.path={checkpoints / 'flux'}", f"model.lora={tmp_path / 'lora.safetensors'}"
    assert deep("model=flux", "platform=cpu", "parallel.tp=2", *words).engine_check.status == status
