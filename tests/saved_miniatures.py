"""Miniatures saved as ordinary checkpoints: each when first needed, and once for all of pytest's workers."""

import sys
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

WORKERS = Path(__file__).parents[1] / "launcher" / "workers"
# For speed. The first two attend to a megapixel of input, whatever they are given.
HEADS = {"flux-kontext": 4, "qwen-image-edit": 4, "wan-ti2v": 4}

# The workers import one another by plain name, as they do when torchrun starts them.
sys.path.append(str(WORKERS))


def others():
    tables = (
        WORKERS / "miniature" / "presets.yaml",
        Path(__file__).parent / "workers" / "other_miniatures.yaml",
    )
    return yaml.safe_load("".join(table.read_text() for table in tables))["others"]


def build(name):
    import miniatures

    if name in miniatures.presets():
        return miniatures.build(name, HEADS.get(name))
    return miniatures.assemble(others()[name])


class Checkpoints:
    """`checkpoints / NAME` is that miniature's folder."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def __truediv__(self, path):
        name = Path(path).parts[0]
        with FileLock(self.folder / f"{name}.lock"):
            if not (self.folder / name / "model_index.json").exists():  # It is written last.
                build(name).save_pretrained(self.folder / name)
        return self.folder / path


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    return Checkpoints((base if worker_id == "master" else base.parent) / "checkpoints")
