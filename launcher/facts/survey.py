"""List every distribution of an interpreter with its requirements, importing none of them.

Other interpreters run this file's text, so it uses only the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import os
import platform
import sys
from contextlib import suppress
from importlib.metadata import distributions
from importlib.util import find_spec


def survey(modules: list[str]) -> dict[str, object]:
    found = []
    for one in distributions():
        with suppress(OSError, ValueError, KeyError, TypeError):  # a broken install may have no metadata
            if (name := one.metadata["Name"]) and one.version:
                found.append({"name": name, "version": one.version, "requires": one.requires or []})
    folders = {}
    for module in modules:
        if (spec := find_spec(module)) and spec.submodule_search_locations:
            folders[module] = next(iter(spec.submodule_search_locations))
    markers = {
        "os_name": os.name,
        "sys_platform": sys.platform,
        "platform_machine": platform.machine(),
        "python_version": "{}.{}".format(*sys.version_info),
        "python_full_version": platform.python_version(),
    }
    return {"distributions": found, "folders": folders, "markers": markers}


if __name__ == "__main__":
    print("\n" + json.dumps(survey(sys.argv[1:])))
