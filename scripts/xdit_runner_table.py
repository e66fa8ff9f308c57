"""Write conf/tables/xfuser/runner.json: what each release's `xdit` command knows, asked of its own registry.

    .engines/xfuser/bin/python scripts/xdit_runner_table.py CACHE_FOLDER

It needs that interpreter (`make test-engines` installs it), and fetches each release into the folder.
"""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
FIRST_WITH_RUNNER = "0.5.0"


def describe_imported_release() -> dict[str, Any]:
    __import__("xfuser_on_cpu")
    from xfuser import xFuserArgs
    from xfuser.core.distributed.attention_backend import AttentionBackendType
    from xfuser.runner import MODEL_REGISTRY

    flags = {field.name for field in dataclasses.fields(xFuserArgs)}
    models: dict[type, dict[str, Any]] = {}
    for name, model in sorted(MODEL_REGISTRY.items()):
        able, defaults = dataclasses.asdict(model.capabilities), model.default_input_values
        bare = refusal(model, xFuserArgs(model=name, input_images=[]))
        facts = {
            "names": [],
            "lacks": [flag.replace("_", "-") for flag in able if flag in flags and not able[flag]],
            "tasks": model.settings.valid_tasks,
            "needs_task": "requires a task" in bare,
            "needs_images": "input image" in bare or "--input_images" in bare,
            "side_multiple": model.settings.resolution_divisor,
            "height": defaults.height,
            "width": defaults.width,
            "diffusers": model.min_diffusers_version,
        }
        models.setdefault(model, facts)["names"].append(name)
    return {"attention": [kind.name.lower() for kind in AttentionBackendType], "models": [*models.values()]}


def refusal(model: Any, settings: Any) -> str:
    """Why the model refuses a launch that gives it nothing but a prompt."""
    inputs = vars(settings) | dataclasses.asdict(model.default_input_values) | {"prompt": ["a"]}
    try:
        model(settings)._validate_args(inputs)
    except ValueError as error:
        return str(error)
    return ""


def describe(source: Path) -> Any:
    path = os.pathsep.join([str(source.parent), str(ROOT / "tests/engines/rig")])
    env = os.environ | {"PYTHONPATH": path}
    child = subprocess.run([sys.executable, __file__], env=env, stdout=subprocess.PIPE, check=True)
    return json.loads(child.stdout.splitlines()[-1])


def main(cache: Path) -> None:
    from flag_tables.releases import published, unpacked

    releases = published("xfuser", FIRST_WITH_RUNNER)
    table = {release: describe(unpacked("xfuser", release, cache)) for release in releases}
    text = json.dumps(table).replace('{"names"', '\n  {"names"').replace('{"attention"', '\n {"attention"')
    (ROOT / "conf/tables/xfuser/runner.json").write_text(text.replace(" \n", "\n") + "\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        print(json.dumps(describe_imported_release()))
