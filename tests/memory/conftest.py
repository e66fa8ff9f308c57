import json
import os

import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Put a made-up nvidia-smi or npu-smi first on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, output, before=""):
        (folder / f"{name}.txt").write_text(output)
        (folder / name).write_text(f'#!/bin/sh\n{before}\ncat "$0.txt"\n')
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def model(tmp_path):
    """The overrides for a language model with this config."""

    def overrides(config, path="some/model"):
        file = tmp_path / f"config-{len(list(tmp_path.iterdir()))}.json"
        file.write_text(json.dumps(config))
        return f"model=hf model.path={path} model.config={file}"

    return overrides


@pytest.fixture
def llama():
    """Llama-3.1-8B: 14.96 GiB of weights, and 128 KiB of cache a token."""
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "max_position_embeddings": 131072,
        "tie_word_embeddings": False,
        "torch_dtype": "bfloat16",
    }
