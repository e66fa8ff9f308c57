import os
import sys
from pathlib import Path

import pytest
from command_line import CommandLine
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["HF_HUB_OFFLINE"] = "1"
for name in ("CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "VLLM_API_KEY"):
    os.environ.pop(name, None)

STAND_IN = Path(__file__).parent / "stand_in"
STAND_IN_RELEASES = {
    "vllm": "0.30.0",
    "vllm_omni": "0.30.0",
    "diffusers": "0.43.0",
    "transformers": "5.14.0",
    "torch": "2.13.0",
}


@pytest.fixture
def cli(tmp_path):
    """The installed `launch` command, run in an empty folder."""
    with CommandLine(tmp_path) as command_line:
        yield command_line


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The override for an interpreter whose engines are the quick, scriptable ones in tests/stand_in."""
    site = tmp_path_factory.mktemp("stand-in")
    for name, release in STAND_IN_RELEASES.items():
        (site / f"{name}-{release}.dist-info").mkdir()
        (site / f"{name}-{release}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {release}\n")
    python = site / "python"
    python.write_text(
        f'#!/bin/sh\nexport PYTHONPATH="{site}"\n'
        f'[ "$1" = -c ] && exec "{sys.executable}" -S "$@"\n'
        f'[ "$2" = torch.distributed.run ] && exec "{sys.executable}" "{STAND_IN}/worker.py" "$@"\n'
        f'exec "{sys.executable}" "{STAND_IN}/server.py" "$@"\n'
    )
    python.chmod(0o755)
    return f"engine.python={python}"
