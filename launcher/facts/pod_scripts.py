"""The scripts of ours that a pod runs, as entries of its ConfigMap."""

import io
from base64 import b64encode
from functools import cache

from launcher.core.tables import PACKAGE, WORKERS, worker_files

ARCHIVE = "workers.zip.base64"  # schedulers/node.py unpacks it


@cache
def pod_scripts(workers: bool) -> dict[str, str]:
    """A ConfigMap has no folders, and a plain `kubectl apply` takes 256 KiB. So modules go in an archive."""
    paths = [PACKAGE / "schedulers/node.py", *(sorted(WORKERS.glob("run_*.py")) if workers else ())]
    scripts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    return scripts | ({ARCHIVE: _archive()} if workers else {})


def _archive() -> str:
    from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for path in worker_files():  # without their times, so that a manifest changes only with the code
            archive.writestr(ZipInfo(str(path.relative_to(WORKERS))), path.read_bytes(), ZIP_DEFLATED)
    return b64encode(content.getvalue()).decode()
