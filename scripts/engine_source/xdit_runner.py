"""What a release's `xdit` command knows, asked of its own registry. This runs that release's code."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]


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
    """Under the interpreter that `make test-engines` installs, which has xfuser's dependencies."""
    path = os.pathsep.join([str(source.parent), str(ROOT / "tests/engines/rig")])
    env = os.environ | {"PYTHONPATH": path}
    child = subprocess.run(
        [ROOT / ".engines/xfuser/bin/python", __file__], env=env, stdout=subprocess.PIPE, check=True
    )
    return json.loads(child.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(json.dumps(describe_imported_release()))
