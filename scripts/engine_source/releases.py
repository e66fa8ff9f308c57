"""A release's Python source and metadata, from its wheel. Nothing of it is installed."""

import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

PIP = [sys.executable, "-m", "pip"]


def unpacked(package: str, release: str, cache: Path) -> Path:
    """The folder of the release's import package. Its wheel is fetched once, and not kept."""
    module = package.replace("-", "_")
    folder = cache / f"{package}-{release}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            options = ["-q", "--no-cache-dir", "--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
            subprocess.run([*PIP, "download", *options, "-d", scratch, f"{package}=={release}"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(
                    f"{scratch}/source",
                    [name for name in wheel.namelist() if name.endswith((".py", "/METADATA"))],
                )
            Path(scratch, "source").rename(folder)
    return folder / module


def pins(source: Path) -> dict[str, str]:
    """The exact releases that a package requires, by import name."""
    needed = [
        Requirement(text)
        for found in distributions(path=[str(source.parent)])
        for text in found.requires or ()
        if found.name.replace("-", "_") == source.name
    ]
    return {
        one.name.replace("-", "_"): pin.version
        for one in needed
        for pin in one.specifier
        if pin.operator == "=="
    }
