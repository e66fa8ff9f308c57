"""Whether the LoRAs of a launch can be applied in full."""

import re
from collections.abc import Iterator
from pathlib import Path

from launcher.backends.diffusers.lora_fit import misfits, own_fault
from launcher.backends.diffusers.lora_sources import no_single_lora, not_here, unreadable
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts.adapters import found_here, lora_files, on_hub
from launcher.facts.folders import exists
from launcher.facts.headers import file_fault, tensor_shapes
from launcher.facts.layers import target_of
from launcher.recipes.pictures import call_of, class_of
from launcher.rules.base import Topic
from launcher.rules.files import about_file
from launcher.rules.unused import KIND, dropped

NAMES_ITS_EXPERT = re.compile(r"(high|low)[-_ ]?noise", re.I)
# diffusers' converters drop these, which is harmless only where they are zeros.
OFTEN_DROPPED = re.compile(r"text_encoders\.t5xxl\..*|.*norm.*\.diff(_b)?")

rule = Topic(topic="LoRA and single files", kind="own", backends=("diffusers",))


def _files(launch: Launch) -> Iterator[tuple[str, list[Path] | None]]:
    """None for a source that is not here. A rehearsal reads none."""
    for source in () if launch.spec.rehearse else dict.fromkeys(launch.spec.model.lora):
        path = found_here(launch, source)
        yield source, lora_files(path) if path else None


@rule("lora-settings", source="launcher/workers/weights/lora.py")
def lora_settings(launch: Launch) -> Iterator[Report]:
    """model.lora_scale and model.lora_expert hold one value for all the LoRAs, or one for each.

    Wan 2.2 has a transformer for high noise and one for low, and a LoRA is made for one of them.
    """
    model, shape = launch.spec.model, launch.diffusion
    for key, values in (("model.lora_scale", model.lora_scale), ("model.lora_expert", model.lora_expert)):
        if values and not model.lora:
            fix, swept = "Name one with model.lora, or leave it out.", ("model.lora", *KIND)
            yield dropped(launch, [key], "there is no LoRA", fix, unless_swept=swept)
        elif len(values) not in (0, 1, len(model.lora)):
            message = f"{key} has {len(values)} values, and model.lora has {len(model.lora)}"
            yield error(message, "Give one for all, or one for each.")
    if not model.lora:
        return
    if (call := call_of(launch.spec)) and not call.takes_lora:
        message = f"diffusers cannot load a LoRA into {class_of(launch.spec)}"
        yield error(message, "Merge it into the weights, and name those in model.transformer.")
    if launch.spec.rehearse:
        yield note("model.lora was not checked: a rehearsal gives its miniature a random LoRA instead")
    has_two = shape is not None and "transformer_2" in shape.denoisers
    if shape and not has_two and set(model.lora_expert) - {"auto"}:
        without: Changes = {"model.lora_expert": ()}
        message = f"model.lora_expert chooses between two transformers, and {model.path} has one"
        yield (warning if launch.model.guessed else error)(message, "Leave it out.", without)
    for source, _, expert in model.loras if has_two else ():
        if expert == "auto" and not NAMES_ITS_EXPERT.search(Path(source).name):
            fix = "Say which it was made for with model.lora_expert: high, low or both."
            yield note(f"{source} is applied to the high-noise transformer only", fix)


@rule("lora-files", source="diffusers loaders/lora_base.py")
def lora_file_faults(launch: Launch) -> Iterator[Report]:
    """A LoRA is one whole .safetensors file: by its path, as the only one in a folder, or on the hub.

    A pickle is refused, since loading one can run code. So is a form that diffusers would load in part.
    """
    for source, files in _files(launch):
        if files is None or (not files and on_hub(source) and not exists(source)):
            yield from not_here(launch, "model.lora", source)
        elif len(files) != 1:
            yield about_file(launch, *no_single_lora(source, [file.name for file in files]))
        elif report := unreadable(launch, files[0], (".safetensors",)):
            yield report
        elif fault := own_fault(shapes := tensor_shapes(files[0])):
            fix = "Name a whole, plain LoRA. A whole model goes in model.transformer."
            yield about_file(launch, f"{files[0]} {fault}", fix)
        elif key := next(filter(OFTEN_DROPPED.fullmatch, shapes), None):
            message = f"diffusers leaves out tensors of {files[0]}, such as {key[:200]}"
            yield warning(message, "The worker refuses it unless they are zeros. To do without, delete them.")


@rule("lora-mismatch", source="diffusers loaders/peft.py, which only warns")
def lora_mismatch(launch: Launch) -> Iterator[Report]:
    """The LoRA was made for another model: it has other widths, or layers that this one lacks.

    Its header is compared with the checkpoint's, or else with the model's config. Before it loads any
    weights, the worker also runs diffusers' converters, and refuses a LoRA of which a tensor would be lost.
    """
    for _, files in _files(launch):
        denoiser = launch.diffusion.denoisers[0] if launch.diffusion else "transformer"
        if (
            not files
            or len(files) != 1
            or file_fault(files[0])
            or own_fault(shapes := tensor_shapes(files[0]))
        ):
            continue
        if misfit := next(misfits(launch, shapes, denoiser), None):
            message = f"{files[0]} does not fit {launch.spec.model.path}: {misfit[:400]}"
            fix = "Use it with the model that it was trained on."
            yield warning(message, fix) if launch.model.guessed else about_file(launch, message, fix)
        elif not target_of(launch, denoiser).blocks:
            yield note(f"{files[0]} was not checked against the model: the worker does so before it loads")
