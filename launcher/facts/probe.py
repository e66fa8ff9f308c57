"""Read an interpreter's package metadata, importing none of its packages.

Other interpreters run this file's text, so it uses only the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import re
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path

PACKAGES = (
    "vllm",
    "vllm_ascend",
    "vllm_omni",
    "xfuser",
    "diffusers",
    "torch",
    "torch_npu",
    "transformers",
    "cache_dit",
    "yunchang",
)
# Also looked for as modules, since their distributions go by several names or are built from source.
OPTIONAL = (
    "accelerate",
    "av",
    "bitsandbytes",
    "fastapi",
    "fastsafetensors",
    "ftfy",
    "gguf",
    "instanttensor",
    "lmcache",
    "modelscope",
    "mooncake",
    "nixl",
    "peft",
    "python_multipart",
    "ray",
    "runai_model_streamer",
    "sdnq",
    "tensorizer",
    "torchao",
    "uvicorn",
    "vllm_router",
)


def _torch_build(version_file: Path) -> str | None:
    """Many CPU wheels have no +cpu in their version, but torch/version.py always tells."""
    text = version_file.read_text(encoding="utf-8") if version_file.is_file() else ""
    builds = dict(re.findall(r"(?m)^(cuda|hip)\b.*= *(\S+)", text))
    if builds.get("hip", "None") != "None":
        return "rocm"
    return builds.get("cuda") and ("cpu" if builds["cuda"] == "None" else "cuda")


def probe(also: tuple[str, ...]) -> dict[str, object]:
    packages, torch_build = {}, None
    for name in PACKAGES + OPTIONAL + also:
        with suppress(PackageNotFoundError, KeyError, TypeError):  # a broken install may have no version
            found = distribution(name)
            if version := found.version:
                packages[name] = version
            if name == "torch":
                torch_build = _torch_build(Path(str(found.locate_file("torch/version.py"))))
    modules = [name for name in OPTIONAL if name not in packages and find_spec(name)]
    python = sys.version.split()[0]
    return {"python": python, "packages": packages, "modules": modules, "torch_build": torch_build}


if __name__ == "__main__":
    print("\n" + json.dumps(probe(tuple(sys.argv[1:]))))
