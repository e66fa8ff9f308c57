"""Where the shipped files are: the config, the data tables and the scripts."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

PACKAGE = Path(__file__).resolve().parent.parent
# In a checkout the top-level folder is the live one; a wheel carries a copy inside the package.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
TABLES = CONF / "tables"
WORKERS = PACKAGE / "workers"


@cache
def table(name: str) -> Any:
    """The contents of conf/tables/NAME.yaml. Shared between callers, so never change it."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((TABLES / f"{name}.yaml").read_bytes(), loader)


def worker_files(deep: bool = False) -> list[Path]:
    """The scripts that a run, or a deep check, needs wherever its engine is."""
    found = (path for pattern in ("*.py", "*.yaml") for path in WORKERS.rglob(pattern))
    return sorted(path for path in found if deep or path.parent.name != "deep")
