"""Write conf/tables/diffusers/calls.json: what each pipeline of the installed diffusers takes and makes.

It reads the source without running it, since many pipelines import only beside other packages.
launcher/facts/calls.py says what the fields mean.
"""

import ast
import json
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "conf/tables/diffusers/calls.json"
OUTPUTS = {"frames": "video", "videos": "video", "video": "video", "images": "image", "image": "image"}
FORMS = {"str": "text", "int": "whole", "float": "number", "bool": "switch", "list": "list", "tuple": "list"}
FORMS |= {"dict": "map", "sequence": "list"}
OBJECTS = re.compile(r"Tensor|Generator|Callable|Callback|ndarray")
PICTURES = re.compile(r"Image|Video")
# These default their input to None, and then fail without it.
NEEDS_INPUT = re.compile(
    r"Img2Img|Inpaint|(Image|Video)To(Video|Image)|Fill|Pix2Pix|Upscale|Control|QwenImage(Edit|Layered)"
)
SEVERAL = re.compile(r"for \w+ in image\b|\bimage: [^=]*list\[PIL")
SIDE_CHECKS = {
    "multiple": r"\bheight % (\d+) != 0",
    "latent_multiple": r"\bheight % \(?self\.vae_(?:scale_factor|scale_factor_spatial|spatial_\w+)"
    r"(?: \* (\d+)\))? != 0",
}
NUMBERS = {
    "most_text_tokens": r"max_sequence_length > (\d+):\n\s+raise",
    "sample_size": r"self\.default_sample_size = (\d+)\n",
    "guided_above": r"(?:do_classifier_free_guidance(?:\(self\)[^\n]*\n\s+return| =)) (?:self\._?)?"
    r"guidance_scale > ([01])(?:\.0)?(?:\n| and)",
}
SWITCHES = {
    "whole_patches": r"calc_height = height //|height % \(self\.vae_scale_factor \* self\.patch_size\) != 0",
    "rounds_frames": r"num_frames % self\.vae_\w+ != 1|\(num_frames - 1\) % \S+ != 0",
}


def classes_in(folder: Path) -> dict[str, ast.ClassDef]:
    trees = (ast.parse(path.read_bytes()) for path in sorted(folder.rglob("pipeline_*.py")))
    return {node.name: node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)}


def lineage(name: str, classes: dict[str, ast.ClassDef]) -> Iterator[ast.ClassDef]:
    if name in classes:
        yield classes[name]
        for base in classes[name].bases:
            yield from lineage(ast.unparse(base), classes)


def literal(node: ast.expr | None) -> Any:
    return node.value if isinstance(node, ast.Constant) else None


def alternatives(annotation: ast.expr) -> Iterator[str]:
    if isinstance(annotation, ast.BinOp):
        parts = [annotation.left, annotation.right]
    elif isinstance(annotation, ast.Subscript) and ast.unparse(annotation.value) in ("Optional", "Union"):
        parts = getattr(annotation.slice, "elts", [annotation.slice])
    else:
        yield ast.unparse(annotation)
        return
    for part in parts:
        yield from alternatives(part)


def form_of(kind: str) -> str:
    if PICTURES.search(kind):
        return "media"
    return "object" if OBJECTS.search(kind) else FORMS.get(kind.partition("[")[0].lower(), "any")


def forms_of(argument: ast.arg) -> str:
    kinds = set(alternatives(argument.annotation)) - {"None"} if argument.annotation else {"Any"}
    return " ".join(sorted(set(map(form_of, kinds))))


def output_of(call: ast.FunctionDef, classes: dict[str, ast.ClassDef]) -> str | None:
    """From the first field of the output class that it returns."""
    for node in ast.walk(call):
        made = node.value if isinstance(node, ast.Return) else None
        if isinstance(made, ast.Call) and (name := ast.unparse(made.func)).endswith("Output"):
            body = classes[name].body if name in classes else []
            fields = [ast.unparse(one.target) for one in body if isinstance(one, ast.AnnAssign)]
            fields = [str(keyword.arg) for keyword in made.keywords] or fields
            if fields:
                return next((OUTPUTS[field] for field in fields if field in OUTPUTS), fields[0])
    return None


def makes_unguided_pass(call: ast.FunctionDef) -> bool:
    """By the names in its code. Its docstring may be copied from a pipeline that does."""
    names = (ast.unparse(node) for node in ast.walk(call) if isinstance(node, ast.Name | ast.Attribute))
    return any("uncond" in name for name in names)


def described(name: str, methods: dict[str, ast.FunctionDef], classes: dict[str, ast.ClassDef]) -> Any:
    signature = methods["__call__"].args
    positional = signature.args[1:]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
    arguments = list(zip(positional + signature.kwonlyargs, defaults + signature.kw_defaults, strict=True))
    source = "\n".join(map(ast.unparse, methods.values())) + "\n"
    numbers = {field: re.search(pattern, source) for field, pattern in (SIDE_CHECKS | NUMBERS).items()}
    bases = (base for one in lineage(name, classes) for base in one.bases)
    found = {
        "output": output_of(methods["__call__"], classes),
        "forms": {one.arg: forms_of(one) for one, _ in arguments},
        "defaults": {one.arg: literal(value) for one, value in arguments if literal(value) is not None},
        "required": [one.arg for one, value in arguments if value is None],
        "takes_several": bool(SEVERAL.search(ast.unparse(methods["__call__"]))),
        "takes_lora": "load_lora_weights" in methods or any("Lora" in ast.unparse(base) for base in bases),
        "guided_without_negative": makes_unguided_pass(methods["__call__"])
        and not any(one.arg.startswith("negative") for one, _ in arguments),
        "needs_input": bool(NEEDS_INPUT.search(name)),
        **{field: bool(re.search(pattern, source)) for field, pattern in SWITCHES.items()},
    }
    stated = {field: int(match[1] or 1) for field, match in numbers.items() if match}
    return {field: value for field, value in found.items() if value} | stated


def table_text() -> str:
    """One line for each class, so that a new release gives a diff that can be read."""
    classes = classes_in(Path(str(distribution("diffusers").locate_file("diffusers/pipelines"))))
    lines = []
    for name in sorted(classes):
        family = list(lineage(name, classes))
        nodes = (node for one in reversed(family) for node in one.body)
        methods = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        if "__call__" in methods and any(one.name == "DiffusionPipeline" for one in family):
            own = {n: node for n, node in methods.items() if node not in classes["DiffusionPipeline"].body}
            lines.append(f'"{name}":{json.dumps(described(name, own, classes), separators=(",", ":"))}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TABLE.write_text(table_text(), encoding="utf-8")
