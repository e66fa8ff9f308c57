"""Where the shipped config lives, and the data tables inside it."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

PACKAGE = Path(__file__).resolve().parent
# In a checkout the top-level folder is the live one; a wheel carries a copy inside the package.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
TABLES = CONF / "tables"
WORKERS = PACKAGE / "workers"


@cache
def table(name: str) -> Any:
    """The contents of conf/tables/NAME.yaml. Shared between callers, so never change it."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((TABLES / f"{name}.yaml").read_bytes(), loader)
