"""How a worker finds the user's media: where they are, or as copies in the run folder."""

from hashlib import sha256
from pathlib import Path

from launcher.core.spec import RunSpec

INPUTS = "inputs"  # the run folder's copies


def place_for_worker(spec: RunSpec, path: str) -> str:
    """An ssh host or a container lacks this machine's files, but gets those of the run folder."""
    if spec.in_pod or not (spec.scheduler == "ssh" or spec.engine.image):
        return path
    folder = sha256(bytes(Path(path).parent)).hexdigest()[:12]
    return f"{INPUTS}/{folder}/{Path(path).name}"
