import subprocess
import sys

import pytest
from workers.jobs import WORKERS

# The workers import one another by plain name, as they do when torchrun starts them.
sys.path.append(str(WORKERS))


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """A folder with each family's miniature, saved as an ordinary checkpoint."""
    import miniatures

    folder = tmp_path_factory.mktemp("checkpoints")
    subprocess.run([sys.executable, WORKERS / "miniatures.py", "flux", folder / "flux"], check=True)
    for family in ("qwen-image", "sd3"):
        miniatures.build(family).save_pretrained(folder / family)
    return folder
