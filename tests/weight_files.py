"""Small checkpoints and adapters on disk."""

import json
from math import prod

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 99\n"
INDEX = "model.safetensors.index.json"


def write(folder, files):
    """Bytes as they are, None to leave a file out, and anything else as JSON."""
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
    return folder


def tensors(shapes):
    """A safetensors file of zeros."""
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * prod(shape)]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(end)


WHOLE = tensors({"weight": [64, 64]})


def shard(number, total=2, stem="model"):
    return f"{stem}-{number:05}-of-{total:05}.safetensors"


def sharded(total=2, stem="model", size=0):
    places = {f"model.layers.{n}.weight": shard(n + 1, total, stem) for n in range(total)}
    index = {"metadata": {"total_size": size}, "weight_map": places}
    return {f"{stem}.safetensors.index.json": index} | dict.fromkeys(places.values(), WHOLE)


def adapter(rank=8, inputs=4096, outputs=1024, layer=0, more=None, **config):
    """For the v_proj of Llama-3.1-8B."""
    name = f"base_model.model.model.layers.{layer}.self_attn.v_proj"
    shapes = {f"{name}.lora_A.weight": [rank, inputs], f"{name}.lora_B.weight": [outputs, rank]}
    return {
        "adapter_config.json": {"r": rank, "lora_alpha": 16, "target_modules": ["v_proj"]} | config,
        "adapter_model.safetensors": tensors(shapes | (more or {})),
    }
