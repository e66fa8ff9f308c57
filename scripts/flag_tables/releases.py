"""The engines' releases, and their Python source. Nothing of a release is installed or run."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.version import Version

PIP = [sys.executable, "-m", "pip"]


def published(package: str, oldest: str) -> list[str]:
    """Oldest first."""
    command = [*PIP, "index", "versions", "--pre", "--ignore-requires-python", package]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    versions = sorted(map(Version, re.findall(r"Available versions: (.*)", listing)[0].split(", ")))
    return [str(version) for version in versions if version >= Version(oldest)]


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
                    f"{scratch}/source", [name for name in wheel.namelist() if name.endswith(".py")]
                )
            Path(scratch, "source").rename(folder)
    return folder / module
