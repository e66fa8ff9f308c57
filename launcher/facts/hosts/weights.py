"""The model's files on each host: their names and sizes, and the configs. No weights are read."""

import re
import shlex
from contextlib import suppress
from pathlib import PurePosixPath

from msgspec import Struct

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.site import Site
from launcher.core.spec import RunSpec
from launcher.facts import hub
from launcher.facts.fields import Config, word
from launcher.facts.folders import MAX_JSON_BYTES, WEIGHT_SUFFIXES, parse_config, unsharded
from launcher.facts.hosts.machines import machines
from launcher.facts.hosts.shell import NoAnswer, run_parts, side_by_side
from launcher.facts.mounts import outside
from launcher.facts.weight_faults import COMPONENT_FILES, TRAINING_STATE, components

MOST_FILES = 20_000
CONFIGS = (
    "config.json",
    "model_index.json",
    *(f"{part}/config.json" for part in ("transformer", "unet", "vae")),
)
QUANTIZATION_CONFIGS = ("quant_model_description.json", "hf_quant_config.json")
CACHE_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", *hub.OFFLINE)
FIND_SNAPSHOT = """home=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
repository=${HF_HUB_CACHE:-${HUGGINGFACE_HUB_CACHE:-$home/hub}}/$repository
commit=$(cat "$repository/refs/$revision" 2>/dev/null) || commit=$revision
model=$repository/snapshots/$commit"""
PARTS = {
    "exists": 'test -e "$model"',
    "commit": 'printf %s "$commit"',
    "offline": 'printf "%s %s" "$HF_HUB_OFFLINE" "$TRANSFORMERS_OFFLINE"',
    "size": 'test -f "$model" && wc -c <"$model"',
    "files": "cd \"$model\" && stat -L -c %s . && find -L . -maxdepth 2 -type f ! -path '*/.*' "
    f"-exec stat -L -c '%s %n' {{}} + | head -n {MOST_FILES}",
    "index": 'grep -o \'"[^"]*\\.safetensors"\' "$model/model.safetensors.index.json" | sort -u',
}


class Weights(Struct, frozen=True):
    host: str
    exists: bool | None = None  # None where that could not be told
    commit: str = ""  # of a hub id
    offline: bool = False
    files: dict[str, int] | None = None  # the size by the path in the folder. "" is a lone file
    indexed: tuple[str, ...] = ()  # the files that its index names
    configs: dict[str, Config] = {}

    @property
    def loaded(self) -> dict[str, int]:
        """The weight files that an engine would load: a folder may hold several formats and variants."""
        files = self.files or {}
        if "" in files or (self.indexed and files.keys() & self.indexed):
            return {name: files[name] for name in ("", *self.indexed) if name in files}
        found: dict[str, int] = {}
        for folder in self.folders:
            sets: dict[str, dict[str, int]] = {}
            for name, size in files.items():
                path = PurePosixPath(name)
                if str(path.parent) == folder and path.suffix in WEIGHT_SUFFIXES:
                    sets.setdefault(unsharded(path.name), {})[name] = size
            usual = [name for names in COMPONENT_FILES for name in names if name in sets]
            for name in usual[:1] or sets.keys() - TRAINING_STATE:
                found |= sets[name]
        return found

    @property
    def folders(self) -> list[str]:
        """Those that must hold weights."""
        index = self.configs.get("model_index.json")
        return components(index) if index and "config.json" not in self.configs else ["."]


def weights_on_hosts(spec: RunSpec) -> tuple[Weights, ...]:
    path = spec.model.path or ""
    if hub.is_hub_id(path):
        values = {name: spec.env[name] for name in CACHE_VARIABLES if name in spec.env}
        values["repository"] = f"models--{path.replace('/', '--')}"
        values["revision"] = word(spec.engine.args, "revision") or "main"
    else:
        values = {"model": outside(spec, path), "commit": ""}
    lines = [f"{name}={shlex.quote(value)}" for name, value in values.items()]
    setup = "\n".join([*lines, FIND_SNAPSHOT * hub.is_hub_id(path)])
    return _weights(tuple(machine.site for machine in machines(spec)), setup)


@cached_for_call
def _weights(sites: tuple[Site, ...], setup: str) -> tuple[Weights, ...]:
    return tuple(side_by_side(lambda site: _read(setup, site, site == sites[0]), sites))


@cached_for_call
def _read(setup: str, site: Site, is_first: bool) -> Weights:
    names = (*CONFIGS, *(QUANTIZATION_CONFIGS if is_first else ()))
    reads = {name: f'head -c {MAX_JSON_BYTES // 2} "$model/{name}"' for name in names}
    try:
        parts = run_parts(site, setup, PARTS | reads)
    except NoAnswer:
        return Weights(str(site.host))
    said = {name: part.text for name, part in parts.items() if part.status == 0}
    configs = {}
    for name in said.keys() & reads:
        with suppress(UsageError):
            configs[name] = parse_config(said[name].encode(), name)
    listed = re.findall(r"(?m)^(\d{1,20}) \./(.+)$", said.get("files", ""))
    files = {name: int(size) for size, name in listed} if "files" in said else None
    return Weights(
        str(site.host),
        "exists" in said,
        said["commit"][:64],
        any(value in hub.SWITCHED_ON for value in said["offline"].lower().split()),
        {"": int(size)} if (size := said.get("size", "").strip()).isdecimal() else files,
        tuple(re.findall(r'(?m)^"([^"]+)"$', said.get("index", ""))),
        configs,
    )
