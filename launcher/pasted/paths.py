"""A script's paths, as they are named from outside its working folder and its container."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from launcher.config.edit import merged, value_at, with_value
from launcher.config.paths import PLAINLY_RELATIVE
from launcher.config.schema import Config
from launcher.core.command import UNKNOWN, Command, Container, with_home
from launcher.core.secrets import HIDDEN, is_secret
from launcher.facts.folders import exists
from launcher.facts.mounts import is_under
from launcher.facts.named_paths import NAMED_ADAPTERS, NO_PATH, READS, SEARCH_PATHS, WRITES

# A path, alone or inside a list, an assignment, JSON or a file: URL.
ROOTED = re.compile(r"""(?:^|(?<=[\s"'=,\[])|(?<=file://)|(?<=:)(?!//))(?:~|\.\.?)?/[^\s"',:;\]}]*""")
FILE_NAME = re.compile(r"[\w./-]+\.(jinja2?|j2|json|ya?ml|py|pem|crt|key|txt|log|sock|gguf|safetensors)")
# These are the same inside and outside.
SYSTEM = re.compile(r"/(dev|proc|sys|tmp)(/|$)")


def with_readable_model(config: Config, command: Command) -> Config:
    """Name the model so that its shape is found: by its folder from here, or by that folder's true name."""
    path = str(value_at(config, "model.path") or "")
    if command.container and (outside := command.container.mounts.get(path.rstrip("/"))):
        name = PurePath(outside).name
        if name != PurePath(path).name and UNKNOWN not in name:
            return merged({"model": {"like": name}}, config)
    if path and not path.startswith(("/", "~")) and command.folder != Path.cwd():
        there = os.path.normpath(command.folder / path)
        if UNKNOWN not in there and (exists(there) or (command.moved and exists(path))):
            return with_value(config, "model.path", there)
    return config


def _inside(container: Container, outside: str) -> str:
    over = [(source, target) for target, source in container.mounts.items() if is_under(outside, source)]
    source, target = max(over, key=lambda mount: len(mount[0]), default=("", ""))
    return target + outside.removeprefix(source)


@dataclass
class Paths:
    """Rewrites the paths in a command's settings, and notes those that lead nowhere."""

    command: Command
    notes: list[str] = field(default_factory=list)
    keeps_container: bool = False

    def within(self, name: str, value: Any, key: str = "") -> Any:
        """`name` is that of the flag, field or variable, and `key` that of the whole setting."""
        key = key or name
        if isinstance(value, dict):
            return {inner: self.within(str(inner), one, key) for inner, one in value.items()}
        if isinstance(value, list | tuple):
            return [self.within(name, one, key) for one in value]
        if not isinstance(value, str) or not value or value == HIDDEN or is_secret(name, value):
            return value
        text = self.command.typed_paths.get(value, value)
        if (NO_PATH.search(name) and name != "LD_PRELOAD") or "{{" in text or "{%" in text:
            return text
        if name in SEARCH_PATHS:
            return os.pathsep.join(self.within("path", part, key) for part in text.split(os.pathsep))
        if name in NAMED_ADAPTERS and "=" in text and not text.startswith("{"):
            adapter, _, path = text.partition("=")
            return f"{adapter}={self.within('path', path, key)}"
        if self._is_relative(name, text) or re.fullmatch(r"(~|~?/[^:,]*)", text):
            return self._outside(text, key)
        unseen = self.command.moved and not (self.command.container or exists(self.command.folder))
        if unseen and READS.search(name) and re.fullmatch(r"[\w.-]+(/[\w.-]+)?", text):
            self.notes.append(f"{key} stays {text}. If that is in the script's folder, give its whole path")
        return ROOTED.sub(lambda found: self._outside(found[0], key), text)

    def _is_relative(self, name: str, text: str) -> bool:
        if text.startswith(("/", "~", "{")) or "://" in text:
            return False
        if PLAINLY_RELATIVE.match(text) or WRITES.search(name):
            return True
        is_hub_file = name in ("path", "model") and text.count("/") > 0  # as in org/name/file.gguf
        if FILE_NAME.fullmatch(text) and not is_hub_file:
            return True
        return bool(READS.search(name) or "/" in text) and exists(self.command.folder / text)

    def _outside(self, path: str, key: str) -> str:
        container = self.command.container
        if container and self.keeps_container and path.startswith(("/", "~")):
            return re.sub(r"^~(?=/|$)", "/root", path)
        if path.startswith(("/", "~")):
            outside = container.on_machine(path) if container else with_home(path)
        else:
            outside = self._from_folder(path)
        if outside and UNKNOWN not in outside:
            if path in self.command.files:
                self.notes.append(
                    f"{key} names {outside}, which the script writes. Write it before you launch"
                )
            return _inside(container, outside) if container and self.keeps_container else outside
        if not SYSTEM.match(path):
            where = (
                "the container, and no mount shows where it is outside"
                if container
                else "a folder that is not known"
            )
            self.notes.append(f"{key} names {path}, which is in {where}. Give its path on the machine")
        return path

    def _from_folder(self, path: str) -> str | None:
        command = self.command
        there = os.path.normpath(command.folder / path)
        if command.container:
            mounts = command.container.mounts.values()
            return (
                there
                if command.moved and any(PurePath(there).is_relative_to(one) for one in mounts)
                else None
            )
        # A script that never changes folder may as well be started from here.
        if not (command.moved or exists(there)) and exists(path):
            return os.path.normpath(Path.cwd() / path)
        return there
