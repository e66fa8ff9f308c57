"""LoRAs and single files, as the launcher judges them from headers alone."""

import json
import struct
from math import prod

import pytest
from helpers import codes, dry, finding, plan_of

from launcher.config.compose import expand
from launcher.facts.adapters import lora_gib, transformer_gib
from launcher.facts.named_paths import named_paths
from launcher.judge import case_for, launch_of
from launcher.rules.ssh_weights import ssh_weights

WIDTH = 64
CONFIG = {
    "_class_name": "FluxTransformer2DModel",
    "num_attention_heads": 4,
    "attention_head_dim": 16,
    "num_layers": 1,
    "num_single_layers": 1,
}
OWN = {
    "x_embedder.weight": (WIDTH, 16),
    "transformer_blocks.0.attn.to_q.weight": (WIDTH, WIDTH),
    "single_transformer_blocks.0.attn.to_q.weight": (WIDTH, WIDTH),
}
ORIGINAL = {
    "img_in.weight": (WIDTH, 16),
    "double_blocks.0.img_attn.qkv.weight": (WIDTH, WIDTH),
    "single_blocks.0.linear1.weight": (WIDTH, WIDTH),
}
QUERY = "transformer.transformer_blocks.0.attn.to_q"


def write(path, shapes, dtype="BF16", size=2):
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {
            "dtype": dtype,
            "shape": shape,
            "data_offsets": [end, end := end + size * prod(shape)],
        }
    text = json.dumps(header).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes(end))
    return path


def write_gguf(path, shapes, kind=8):
    def text(word):
        return struct.pack("<Q", len(word)) + word.encode()

    data, end = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), 1), 0
    data += text("general.architecture") + struct.pack("<I", 8) + text("flux")
    for name, shape in shapes.items():
        data += text(name) + struct.pack("<IQQIQ", 2, *shape[::-1], kind, end)
        end += prod(shape) // 32 * 34
    path.write_bytes(data + bytes(-len(data) % 32 + end))
    return path


def pair(stem, outputs=WIDTH, inputs=WIDTH, halves=("lora_A", "lora_B")):
    return {f"{stem}.{halves[0]}.weight": (4, inputs), f"{stem}.{halves[1]}.weight": (outputs, 4)}


def kohya(stem, outputs=WIDTH, inputs=WIDTH):
    return pair(stem, outputs, inputs, ("lora_down", "lora_up")) | {f"{stem}.alpha": ()}


@pytest.fixture
def flux(tmp_path):
    folder = tmp_path / "flux"
    write(folder / "transformer/diffusion_pytorch_model.safetensors", OWN)
    (folder / "transformer/config.json").write_text(json.dumps(CONFIG))
    write(folder / "vae/diffusion_pytorch_model.safetensors", {"conv.weight": (2, 2)})
    parts = {"transformer": ["diffusers", CONFIG["_class_name"]], "vae": ["diffusers", "AutoencoderKL"]}
    (folder / "model_index.json").write_text(json.dumps({"_class_name": "FluxPipeline", **parts}))
    return folder


def judged(flux, words, mode="dry-run"):
    return dry(f"platform=cpu model=flux model.path={flux} {words}", mode)


FITTING = {
    "diffusers": pair(QUERY),
    "peft": pair("base_model.model.transformer_blocks.0.attn.to_q"),
    "kohya": kohya("lora_unet_double_blocks_0_img_attn_qkv", 3 * WIDTH)
    | kohya("lora_te1_text_model_x", 8, 8),
    "onetrainer": kohya("lora_transformer_single_transformer_blocks_0_attn_to_q"),
    "comfyui": kohya("diffusion_model.single_blocks.0.linear1", 7 * WIDTH),
    "xlabs": pair("double_blocks.0.processor.qkv_lora1", 3 * WIDTH, halves=("down", "up")),
    "for fewer channels": pair("transformer.x_embedder", inputs=8),
}


@pytest.mark.parametrize("form", FITTING)
def test_what_diffusers_converts_passes(flux, tmp_path, form):
    path = write(tmp_path / "a.safetensors", FITTING[form])
    judgement = judged(flux, f"model.lora={path} model.lora_scale=0.7")
    assert not codes(judgement) and not codes(judgement, "warning")
    assert json.loads(plan_of(judgement).files["job.json"])["loras"][0]["scale"] == 0.7


REFUSED = {
    "and the model's is 64 x 64": ("lora-mismatch", pair(QUERY, inputs=32)),
    "4 or more transformer_blocks": ("lora-mismatch", pair(QUERY) | pair(QUERY.replace("0", "3"))),
    "no layer transformer.other": ("lora-mismatch", pair(QUERY) | pair("transformer.other")),
    "2 or more double_blocks": ("lora-mismatch", kohya("lora_unet_double_blocks_1_img_mlp_0")),
    "has 96 inputs": ("lora-mismatch", kohya("lora_unet_double_blocks_0_img_mlp_0", inputs=96)),
    "a model with input_blocks": ("lora-mismatch", kohya("lora_unet_input_blocks_4_1_proj_in")),
    "a model with blocks": ("lora-mismatch", kohya("diffusion_model.blocks.0.self_attn.q")),
    "no layer lora_unet_tr": ("lora-mismatch", kohya("lora_unet_transformer_blocks_0_img_mod_1")),
    "text_encoder_2": ("lora-mismatch", pair(QUERY) | pair("text_encoder_2.q")),
    "is no LoRA": ("lora-files", OWN),
    "only one of the two": ("lora-files", {f"{QUERY}.lora_A.weight": (4, WIDTH)}),
    "DoRA": ("lora-files", pair(QUERY) | {f"{QUERY}.dora_scale": (WIDTH,)}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_misfit_is_refused(flux, tmp_path, message):
    code, shapes = REFUSED[message]
    judgement = judged(flux, f"model.lora={write(tmp_path / 'a.safetensors', shapes)}")
    assert list(codes(judgement)) == [code]
    assert message in finding(judgement, code).message


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.safetensors", "does not exist"),
        ("short.safetensors", "cut short"),
        ("old.pt", "pickle"),
        ("two", "holds 2 LoRAs"),
    ],
)
def test_a_file_that_cannot_be_loaded(flux, tmp_path, name, message):
    for one in "ab":
        whole = write(tmp_path / f"two/{one}.safetensors", pair(QUERY)).read_bytes()
    (tmp_path / "short.safetensors").write_bytes(whole[:-1])
    (tmp_path / "old.pt").write_bytes(b"\x80\x02}.")
    judgement = judged(flux, f"model.lora={tmp_path / name}")
    assert "lora-files" in codes(judgement) and message in finding(judgement, "lora-files").message


def test_a_hub_file_is_judged_in_the_cache(flux, tmp_path):
    repository = tmp_path / "hub/models--some--style"
    write(repository / "snapshots/abc/wrong.safetensors", pair(QUERY, inputs=32))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc")
    words = f"+env.HF_HUB_CACHE={tmp_path / 'hub'} +env.HF_HUB_OFFLINE=1 model.lora=some/style"
    assert list(codes(judged(flux, words))) == ["lora-mismatch"]
    assert "lora-files" in codes(judged(flux, f"{words}/absent.safetensors"), "warning")
    assert "lora-files" in codes(judged(flux, f"{words}/absent.safetensors", "run"))


def test_a_replaced_transformer_need_not_be_there(flux, tmp_path):
    (flux / "transformer/diffusion_pytorch_model.safetensors").unlink()
    assert "model-unloadable" in codes(judged(flux, ""))
    for path in (write(tmp_path / "a.safetensors", ORIGINAL), write_gguf(tmp_path / "a.gguf", ORIGINAL)):
        assert not codes(judged(flux, f"model.transformer={path}"))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (dict(list(OWN.items())[1:]), "lacks x_embedder.weight"),
        (dict(list(ORIGINAL.items())[1:]), "1,024 weights fewer"),
        (dict(list(ORIGINAL.items())[:2]), "0 of the model's 1 single"),
        (ORIGINAL | {"double_blocks.0.img_attn.qkv.weight": (96, 96)}, "96 inputs"),
    ],
)
def test_a_file_with_other_tensors_is_refused(flux, tmp_path, shapes, message):
    judgement = judged(flux, f"model.transformer={write(tmp_path / 'a.safetensors', shapes)}")
    assert message in finding(judgement, "transformer-mismatch").message


def test_gguf_that_cannot_be_read(flux, tmp_path):
    path = write_gguf(tmp_path / "a.gguf", ORIGINAL, kind=16)
    assert "in a type" in finding(judged(flux, f"model.transformer={path}"), "transformer-file").message
    path = write_gguf(tmp_path / "b.gguf", ORIGINAL)
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in finding(judged(flux, f"model.transformer={path}"), "transformer-file").message


def test_sizes_and_mounts(flux, tmp_path):
    whole = {f"model.diffusion_model.{key}": shape for key, shape in ORIGINAL.items()} | {"vae.x": (99, 99)}
    file, style = write(tmp_path / "a.safetensors", whole, "F8_E4M3", 1), tmp_path / "b.safetensors"
    launch = judged(flux, f"model.transformer={file} model.lora={write(style, pair(QUERY))}").launch
    assert transformer_gib(launch) == {"transformer": sum(map(prod, OWN.values())) / 2**30}
    assert lora_gib(launch) == 2 * 2 * 4 * WIDTH / 2**30
    assert {str(file), str(style)} <= {path for _, path in named_paths(launch.spec)}


def test_each_ssh_host_needs_the_same_file(tmp_path, monkeypatch):
    ssh = tmp_path / "ssh"  # a host is a folder here
    ssh.write_text('#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\ncd "$2" && exec /bin/sh -c "$3"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.chdir(tmp_path)
    for host, inputs in (("a", 8), ("b", 16)):
        write(tmp_path / host / "same.safetensors", pair(QUERY))
        write(tmp_path / host / "unlike.safetensors", pair(QUERY, inputs=inputs))
        write(tmp_path / host / f"{host}.safetensors", pair(QUERY))

    def errors(name):
        words = f"model=flux scheduler=ssh cluster.hosts=[a,b] model.lora=/proc/self/cwd/{name}.safetensors"
        launch = launch_of(case_for(*expand(words.split()), {}), "run")
        return " ".join(one.message for one in ssh_weights.check(launch) if one.severity == "error")

    assert not errors("same")
    assert "weights differ" in errors("unlike")
    assert "does not exist on b" in errors("a")
