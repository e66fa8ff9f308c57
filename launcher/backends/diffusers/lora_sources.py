"""Whether what `model.lora` or `model.transformer` names is there, whole and of a kind that can be read."""

import re
from collections.abc import Iterator
from pathlib import Path

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts import disk, hub
from launcher.facts.adapters import OnHub, lora_choices, on_hub
from launcher.facts.fields import items
from launcher.facts.folders import is_folder
from launcher.facts.headers import ZIP_START, file_fault, starts_with
from launcher.rules.files import about_file, absence

HUB_URL = re.compile(r"https://(?:huggingface|hf)\.co/([^/]+/[^/?]+)(?:/(?:blob|resolve)/main(/[^?]+))?.*")
PICKLE_START = b"\x80\x02"
PICKLES = (".bin", ".pt", ".pth", ".ckpt")
FULL_PAGE = 1000  # the hub lists no more files at once


def not_here(launch: Launch, key: str, source: str) -> Iterator[Report]:
    """For what is neither on this disk nor in its cache."""
    if "://" in source:
        link = HUB_URL.fullmatch(source)
        fix = f"Write {link[1]}{link[2] or ''}." if link else "Download the file, and give its path."
        yield error(f"{key} takes a path or a hub id, not the address {source.partition('?')[0][:200]}", fix)
    elif not (named := on_hub(source)):
        yield from filter(None, [absence(launch, key, source, "Correct the path.")])
    elif source.endswith(PICKLES):
        yield error(f"{source} is a pickle, which can run code", "Name a .safetensors file.")
    else:
        yield from _on_hub(launch, key, source, named)


def _on_hub(launch: Launch, key: str, source: str, named: OnHub) -> Iterator[Report]:
    env = hub.hub_environment(launch.spec, None if launch.pasted else launch.secrets)
    listing, fix = hub.fetch_listing(named.repository, "main", env), "Correct the path or the hub id."
    if isinstance(listing, str):
        is_here = disk.located(launch, source) is not None and disk.is_for_this_machine(launch)
        is_lacking = bool(hub.switched_off(env)) or listing.endswith("404")
        is_mistyped = bool(named.name) and is_folder(source.partition("/")[0])  # a relative path
        message = f"{key} {source} is not on this machine or in its cache, and {listing}"
        if is_here and (is_mistyped or (is_lacking and disk.starts_here(launch))):
            yield error(message, fix)
        elif "misspelt" in listing or (is_here and is_lacking):
            yield warning(message, fix)
        else:
            yield note(f"{message}, so it was not checked")
        return
    files = [str(one.get("path")) for one in items(listing, "files") if isinstance(one, dict)]
    if named.name and named.name not in files and len(files) < FULL_PAGE:
        yield error(f"{named.repository} has no file {named.name}", fix)
    elif key == "model.lora" and not named.name and len(choices := lora_choices(files)) != 1:
        yield (error if choices or len(files) < FULL_PAGE else warning)(*no_single_lora(source, choices))
    else:
        yield note(f"the tensors of {source} were not checked: the worker does so once it has fetched them")


def no_single_lora(source: str, names: list[str]) -> tuple[str, str]:
    """A message and a fix."""
    if not names:
        return f"{source} holds no .safetensors file", "Name the LoRA's own file. Pickles are not loaded."
    return (
        f"{source} holds {len(names)} LoRAs: {', '.join(names[:5])}",
        f"Name one, as in {source}/{names[0]}.",
    )


def unreadable(launch: Launch, path: Path, suffixes: tuple[str, ...]) -> Report | None:
    if fault := file_fault(path):
        is_pickle = starts_with(path, ZIP_START) and path.suffix in suffixes
        message = f"{path} is a pickle under another name" if is_pickle else fault.message
        fix = "Download it again; in a git clone, with `git lfs pull`."
        return warning(message, fix) if fault.kind == "doubtful" else about_file(launch, message, fix)
    if path.suffix in suffixes:
        return None
    if path.suffix in PICKLES or starts_with(path, ZIP_START) or starts_with(path, PICKLE_START):
        fix = "Save its tensors with safetensors.torch.save_file, and name that file."
        return about_file(launch, f"{path} is a pickle, which can run code and is not loaded", fix)
    return about_file(launch, f"{path} is not a {' or '.join(suffixes)} file", "Name one, or rename it.")
