"""Write conf/tables/diffusers/plans.json: what the diffusers worker can split, by the installed libraries.

Run it after a change to diffusers, cache-dit or the worker's plans. It needs the diffusers extra.
"""

import ast
import json
import re
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "conf/tables/diffusers/plans.json"
sys.path.append(str(ROOT / "launcher/workers"))

# tests/workers/test_plans.py compares every other class with one process.
NOT_COMPARED = ("AnyFlowFARTransformer3DModel",)
# Pipelines whose passes cannot be shared, for a reason that the shape of their code does not show.
ENTANGLED = {
    "PAG|LEditsPP": "changes attention for some of its passes, so they cannot run apart",
    "^Cosmos[23]": "works on the result of one pass before it asks for the other",
    "OmniGen|JoyImageEditPlus|SanaWM": "packs its passes in a way that cannot be halved",
}
DENOISER = re.compile(r"self\.(\w*transformer\w*|unet)|current_model|transformer")
TWO_IN_A_BATCH = re.compile(r"\] \* 2\)|repeat\(2|\.chunk\([23]|guider")


def denoiser_entry(model: Any) -> dict[str, Any]:
    from splits import token_plans, weight_plans

    name, entry = model.__name__, dict[str, Any]()
    if plan := token_plans.token_plan(model):
        entry["sequence"] = {"by": "diffusers" if model._cp_plan else "cache-dit", "not_with": plan.not_with}
    if (planner := weight_plans.planner_for(name)) or model._tp_plan:
        library = "cache-dit" if planner else "diffusers"
        entry["tp"] = {"by": library, "not_with": weight_plans.NOT_WITH.get(name, {})}
    return entry | {"compared": name not in NOT_COMPARED} if entry else {}


def denoisers() -> dict[str, Any]:
    import diffusers

    found = {}
    for name in sorted(dir(diffusers.models)):
        if re.search("Transformer|DiT|UNet", name) and not re.search("ControlNet|Vae", name):
            model = getattr(diffusers.models, name)
            if isinstance(model, type) and issubclass(model, diffusers.ModelMixin):
                found[name] = denoiser_entry(model)
    return found


def why_no_cfg(name: str, call: ast.stmt) -> str | None:
    for pattern, reason in ENTANGLED.items():
        if re.search(pattern, name):
            return reason
    passes = [one for one in ast.walk(call) if isinstance(one, ast.Call)]
    passes = [one for one in passes if DENOISER.fullmatch(ast.unparse(one.func))]
    if any("kv_cache" in str(given.arg) for one in passes for given in one.keywords):
        return "keeps a cache of keys between steps, which both ranks would need"
    if len(passes) == 1 and not TWO_IN_A_BATCH.search(ast.unparse(call)):
        return "makes one pass per step, so there is no second pass to run beside it"
    return None


def pipelines_without_cfg() -> dict[str, str]:
    import diffusers

    found = {}
    for path in Path(diffusers.__file__).parent.glob("pipelines/*/pipeline_*.py"):
        for kind in ast.parse(path.read_bytes()).body:
            if isinstance(kind, ast.ClassDef) and "Pipeline" in kind.name:
                for call in kind.body:
                    if getattr(call, "name", "") == "__call__" and (reason := why_no_cfg(kind.name, call)):
                        found[kind.name] = reason
    return dict(sorted(found.items()))


def table() -> dict[str, Any]:
    return {"denoisers": denoisers(), "no_cfg": pipelines_without_cfg()}


def main() -> None:
    """One line for each class, so that a diff can be read."""
    sections = [
        f'"{section}": {{\n'
        + ",\n".join(f' "{name}": {json.dumps(one)}' for name, one in rows.items())
        + "\n}"
        for section, rows in table().items()
    ]
    TABLE.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
