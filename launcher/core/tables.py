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


def pod_scripts(workers: bool) -> dict[str, str]:
    """The text of our own scripts that a pod runs, by file name."""
    paths = [PACKAGE / "schedulers/node.py", *(sorted(WORKERS.glob("*.py")) if workers else ())]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}
