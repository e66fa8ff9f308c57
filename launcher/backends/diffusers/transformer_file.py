"""Whether what `model.transformer` names can stand in for the pipeline's own."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path

from launcher.backends.diffusers.lora_sources import not_here, unreadable
from launcher.core.errors import UsageError
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts import gguf
from launcher.facts.adapters import SINGLE_FILES, Shapes, denoiser_keys, replacement_here, replacements
from launcher.facts.folders import exists, is_folder, optional_config
from launcher.facts.headers import Fault, size_text, tensor_shapes
from launcher.facts.layers import (
    block_counts,
    block_fault,
    folder_shapes,
    own_shapes,
    target_of,
    weights_by_layer,
)
from launcher.facts.weight_faults import pipeline_fault
from launcher.rules.base import Topic
from launcher.rules.files import about_file

FP8_SCALE = re.compile(r".+\.(scale_weight|weight_scale)")
OTHER_QUANTISER = re.compile(r".+\.(weight[._].+|qweight)")
# What the rest of the pipeline counts on. A folder's config may differ in all else.
INTERFACE = ("_class_name", "in_channels", "joint_attention_dim", "cross_attention_dim", "text_dim")

rule = Topic(topic="LoRA and single files", kind="own", backends=("diffusers",))


def _key(component: str) -> str:
    return "model.transformer_2" if component == "transformer_2" else "model.transformer"


def _found(launch: Launch) -> Iterator[tuple[str, str, Path | None]]:
    for component, source in () if launch.spec.rehearse else replacements(launch).items():
        yield component, source, replacement_here(launch, component)


@rule("transformer-file", source="launcher/workers/weights/single_file.py")
def transformer_file(launch: Launch) -> Iterator[Report]:
    """model.transformer is a whole .safetensors or .gguf file, or a folder, in a format that can be read.

    That is 16 or 32 bits, FP8 with at most one scale a row, or one of diffusers' GGUF types.
    """
    if launch.spec.rehearse and replacements(launch):
        yield note("model.transformer was not checked: a rehearsal uses a miniature instead")
    for component, source, path in _found(launch):
        if path is None or (is_folder(path) and not exists(source) and _is_incomplete(path)):
            yield from not_here(launch, _key(component), source)
        elif report := _unloadable(launch, path):
            yield report


def _folder_fault(folder: Path) -> Fault | None:
    return pipeline_fault(folder.parent, (folder.name,), any_variant=True)


def _is_incomplete(folder: Path) -> bool:
    """The worker fetches what the hub's cache lacks."""
    return (fault := _folder_fault(folder)) is not None and fault.kind in ("empty", "missing")


def _unloadable(launch: Launch, path: Path) -> Report | None:
    if is_folder(path):
        if not (fault := _folder_fault(path)):
            return None
        message = f"{path} holds no weight files" if fault.kind == "empty" else fault.message
        fix = "Name a whole transformer, or finish the download."
        return warning(message, fix) if fault.kind == "doubtful" else about_file(launch, message, fix)
    if report := unreadable(launch, path, SINGLE_FILES):
        return report
    problem = _gguf_problem(path) if path.suffix == ".gguf" else _safetensors_problem(_shapes(path))
    return about_file(launch, f"{path} {problem[0]}", problem[1]) if problem else None


def _gguf_problem(path: Path) -> tuple[str, str] | None:
    if not (found := gguf.contents(path)):
        return "has no valid GGUF header", "Download it again."
    if (lack := found.size - path.stat().st_size) > 0:
        return f"is cut short: it lacks {size_text(lack)}", "Download it again."
    if found.unreadable:
        return f"stores {found.unreadable[0]} in a type that diffusers cannot read", "Use Q8_0, or a _K type."
    return None


def _safetensors_problem(shapes: Shapes) -> tuple[str, str] | None:
    if shapes and all("lora" in key or key.endswith((".alpha", ".diff", ".diff_b")) for key in shapes):
        return "is a LoRA", "Name it in model.lora."
    for key, shape in shapes.items():
        weight = shapes.get(f"{key.rpartition('.')[0]}.weight") or (0,)
        if prod(shape) not in (1, weight[0]) if FP8_SCALE.fullmatch(key) else OTHER_QUANTISER.fullmatch(key):
            fix = "Use an FP8 or GGUF file, or a folder with the quantiser's config.json."
            return f"is quantised in a way that cannot be read from a single file: it has {key[:200]}", fix
    return None


def _shapes(path: Path) -> Shapes:
    if is_folder(path):
        return folder_shapes(path)
    found = gguf.contents(path) if path.suffix == ".gguf" else None
    shapes = found.shapes if found else tensor_shapes(path)
    return {name: shapes[key] for key, name in denoiser_keys(shapes).items()}


@rule("transformer-mismatch", source="diffusers loaders/single_file_model.py, which leaves gaps empty")
def transformer_mismatch(launch: Launch) -> Iterator[Report]:
    """A single file is loaded by the pipeline's own config, so it must have every tensor that this implies.

    A folder with a config.json may have other sizes, but the same class and inputs. The worker converts a
    file's names and compares each tensor before it loads any.
    """
    shape, model = launch.diffusion, launch.spec.model
    unsure = launch.model.guessed
    if model.transformer_2 and shape and "transformer_2" not in shape.denoisers:
        message = f"{model.path} has no second transformer"
        yield (warning if unsure else error)(message, "Leave it out.", {"model.transformer_2": None})
    for component, _, path in _found(launch):
        if not path or _unloadable(launch, path):
            continue
        has_config = exists(path / "config.json")
        misfit = _config_misfit(launch, path) if has_config else _misfit(launch, component, _shapes(path))
        if misfit:
            message = f"{path} cannot be the {component} of {model.path}: {misfit[:400]}"
            fix = "Set model.path to the pipeline that it was made for, or download it again."
            yield warning(message, fix) if unsure else about_file(launch, message, fix)
        elif component == "transformer" and shape and len(shape.denoisers) > 1 and "low" in _words(path):
            message = f"{path.name} replaces the high-noise transformer"
            yield warning(message, "A low-noise one goes in model.transformer_2.")


def _words(path: Path) -> list[str]:
    return re.split(r"[^a-z]+|noise", path.name.lower())


def _config_misfit(launch: Launch, folder: Path) -> str | None:
    try:
        config, own = (
            optional_config(folder / "config.json"),
            launch.diffusion.config if launch.diffusion else {},
        )
    except UsageError as problem:
        return str(problem)
    unlike = (key for key in INTERFACE if key in config and key in own and config[key] != own[key])
    return next((f"its {key} is {config[key]}, and the pipeline's is {own[key]}" for key in unlike), None)


def _misfit(launch: Launch, component: str, shapes: Shapes) -> str | None:
    own, target = own_shapes(launch, component), target_of(launch, component)
    parameters = {key: shape for key, shape in own.items() if key.endswith((".weight", ".bias"))}
    if parameters and all(key in own for key in shapes if key.endswith(".weight")):  # diffusers' own names
        for key, shape in parameters.items():
            if shapes.get(key) != shape:
                return f"its {key} is {shapes[key]}, not {shape}" if key in shapes else f"it lacks {key}"
        return None
    for key in sorted(parameters.keys() & shapes.keys()):
        if prod(shapes[key]) != prod(own[key]):
            return f"its {key} is {shapes[key]}, not {own[key]}"
    if not target.names:
        return None
    layers = weights_by_layer(shapes)
    faults = (block_fault(target, name, shape[1], shape[0]) for name, shape in layers.items())
    if fault := next(filter(None, faults), None):
        return fault
    counts = {target.other_names.get(name, name): count for name, count in block_counts(layers).items()}
    for name, needed in target.blocks.items() if None not in counts else ():
        if counts.get(name, 0) < needed:
            return f"it has {counts.get(name, 0)} of the model's {needed} {name}"
    guided = launch.diffusion.guidance_input if launch.diffusion else None
    if guided is not None and guided != any(re.search(r"guidance_(in|embedder)\.", key) for key in shapes):
        return f"it has {'no' if guided else 'a'} guidance input, unlike the pipeline's own"
    if (lack := sum(map(prod, parameters.values())) - sum(map(prod, shapes.values()))) > 0:
        return f"it lacks tensors: it has {lack:,} weights fewer than the pipeline's own"
    return None


@rule("gguf-settings", source="launcher/workers/weights/single_file.py")
def gguf_settings(launch: Launch) -> Iterator[Report]:
    """GGUF packs its weights in blocks, which tp cannot cut and which cannot be quantised again."""
    parallel = launch.parallel
    if not any(source.endswith(".gguf") for source in replacements(launch).values()):
        return
    if parallel.tp > 1:
        yield error(
            f"tp {parallel.tp} cannot split the packed weights of a GGUF file",
            "Use Ulysses or ring, or a .safetensors file.",
            {"parallel.tp": 1, "parallel.ulysses": parallel.ulysses * parallel.tp},
            {"parallel.tp": 1},
        )
    if method := launch.spec.engine.quantization:
        message = f"a GGUF file is quantised already, so engine.quantization={method} cannot apply"
        yield error(message, "Leave it out.", {"engine.quantization": None})
