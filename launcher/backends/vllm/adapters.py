"""The LoRA adapters that a launch names, and their files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from launcher.backends.vllm.install import uses_modelscope
from launcher.backends.vllm.settings import section
from launcher.core.command import UNKNOWN
from launcher.core.errors import UsageError
from launcher.core.launch import Launch
from launcher.facts import hub
from launcher.facts.disk import located
from launcher.facts.fields import Config
from launcher.facts.folders import exists, read_config
from launcher.facts.headers import tensor_shapes

CONFIG_FILE = "adapter_config.json"
WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin", "adapter_model.pt")
FIELDS = ("name", "path", "base_model_name", "is_3d_lora_weight")
MAX_ADAPTERS, MAX_FROM_HUB = 256, 4  # that are looked at


class Adapter(NamedTuple):
    name: str
    path: str
    folder: Path | None = None  # on this machine, which may be in the hub's cache
    config: Config | None = None
    on_hub: bool = False
    unread: str | None = None  # why there is no config

    @property
    def title(self) -> str:
        return f"the adapter {self.name[:80]}"

    @property
    def weights(self) -> Path | None:
        return (
            next(filter(exists, (self.folder / name for name in WEIGHT_FILES)), None) if self.folder else None
        )

    @property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        weights = self.weights
        return tensor_shapes(weights) if weights and weights.name == WEIGHT_FILES[0] else {}


def entries(launch: Launch) -> list[str]:
    """The words of --lora-modules that can be read."""
    given = launch.args.get("lora-modules") or []
    values = given if isinstance(given, list) else [given]
    words = (
        json.dumps(one) if isinstance(one, dict) else str(one) for one in values if one and one is not True
    )
    return [word for word in words if UNKNOWN not in word and word != "None"]


def name_and_path(entry: str) -> tuple[str, str] | None:
    """As vLLM's parser reads it: a comma anywhere makes it JSON. None where that fails."""
    if "=" in entry and "," not in entry:
        name, _, path = entry.partition("=")
        return name, path
    try:
        fields = json.loads(entry)
    except (ValueError, RecursionError):
        return None
    known = isinstance(fields, dict) and {"name", "path"} <= fields.keys() <= set(FIELDS)
    return (str(fields["name"]), str(fields["path"])) if known else None


def adapters_of(launch: Launch) -> Iterator[Adapter]:
    """Those that the server loads as it starts. A headless node has no API server to do that."""
    if not launch.args.get("enable-lora") or launch.args.get("headless"):
        return
    named = [*filter(None, map(name_and_path, entries(launch))), *section(launch, "default-mm-loras").items()]
    from_hub = 0
    for name, path in named[:MAX_ADAPTERS]:
        adapter, folder = Adapter(str(name), str(path)), located(launch, str(path))
        if folder and exists(folder):
            yield _in_folder(adapter, folder)
        elif hub.is_hub_id(adapter.path):
            from_hub += 1
            yield _on_hub(launch, adapter._replace(on_hub=True), ask=from_hub <= MAX_FROM_HUB)
        else:
            yield adapter


def _in_folder(adapter: Adapter, folder: Path) -> Adapter:
    try:
        return adapter._replace(folder=folder, config=read_config(folder / CONFIG_FILE))
    except UsageError as problem:
        return adapter._replace(folder=folder, unread=str(problem))


def _on_hub(launch: Launch, adapter: Adapter, ask: bool) -> Adapter:
    if uses_modelscope(launch.spec):
        return adapter._replace(unread="a ModelScope id is not looked up")
    snapshot = hub.snapshot_folder(hub.repository_folder(adapter.path, os.environ | launch.spec.env), "main")
    if snapshot and exists(snapshot / CONFIG_FILE):
        return _in_folder(adapter, snapshot)
    if not ask:
        return adapter._replace(unread=f"the hub is asked for only {MAX_FROM_HUB} adapters")
    env = hub.hub_environment(launch.spec, None if launch.pasted else launch.secrets)
    found = hub.fetch_config(adapter.path, "main", env, (CONFIG_FILE,))
    return adapter._replace(unread=found) if isinstance(found, str) else adapter._replace(config=found)
