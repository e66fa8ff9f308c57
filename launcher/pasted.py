"""From a command that the user already has to the same spec that a config would give."""

import re
from dataclasses import replace as replace_point
from pathlib import PurePath
from typing import get_args

from msgspec.structs import replace

from launcher.backends import backend_named
from launcher.command import ANY_VARIABLE, DOUBTED, UNKNOWN, Command
from launcher.config.aliases import lifted, with_changes
from launcher.config.compose import Point, config_of
from launcher.config.edit import merged, value_at
from launcher.config.schema import Config, to_spec
from launcher.errors import UsageError
from launcher.facts.devices import platform_of_device
from launcher.facts.hardware import detect_platform
from launcher.facts.versions import find_versions
from launcher.judge import Case
from launcher.secrets import HIDDEN
from launcher.spec import BackendName

MAX_LAUNCHES = 64
# The most particular first: an Omni command is also a vLLM command.
READERS = sorted(get_args(BackendName), key=lambda name: name == "vllm")
ASCEND_SIGNS = re.compile(r"\bASCEND_|_ASCEND_|\bHCCL_|_NPU_|[= ]ascend\b")
STRAY_KEY = re.compile(r"([\u2010-\u2015\u2212\uff0d]+(?:api.key|hf.token)[=\0])[^\0]+")


def cases_of(commands: list[Command], point: Point) -> list[Case]:
    """One case for each command that starts an engine."""
    found = [(command, name) for command in commands if (name := _reader(command))]
    if not found:
        raise UsageError(
            "found no launch to check. Give `vllm serve`, `python -m vllm.entrypoints...`, `xdit`, "
            "or `torchrun` with xfuser flags."
        )
    if len(found) > MAX_LAUNCHES:
        raise UsageError(f"the script has {len(found)} launches, past the limit of {MAX_LAUNCHES}")
    return [_case(_without_stray_keys(command), name, point) for command, name in found]


def _without_stray_keys(command: Command) -> Command:
    """After a word processor's dash, a key is no flag's value, and a message would quote it."""
    return replace(command, argv=tuple(STRAY_KEY.sub(rf"\1{HIDDEN}", "\0".join(command.argv)).split("\0")))


def _reader(command: Command) -> str | None:
    if any(word.partition("=")[0] in ("-h", "--help") for word in command.argv):
        return None
    return next((name for name in READERS if backend_named(name).recognises(command)), None)


def _case(command: Command, backend: str, point: Point) -> Case:
    notes = list(command.notes)
    asked = point
    if not (point.choices.get("platform") or point.changes.get("platform.name")):
        platform = _likely_platform(command, point)
        if not platform_of_device(str(point.changes.get("platform.device", ""))):
            notes.append(f"judged for platform={platform}, since none was given")
        point = replace_point(point, choices=point.choices | {"platform": platform})
    base: Config = merged({"versions": command.versions}, config_of(point)) | {"backend": backend}
    translator, spec = backend_named(backend), to_spec(base)
    reading = translator.read(command, find_versions(spec, translator.packages(spec), here=False).known)
    env = {name: value for name, value in command.env.items() if UNKNOWN not in value}
    config = lifted(merged(merged(base, {"env": env}), reading.config))
    # The user's overrides go on top, so that a fix can be tried without editing the script.
    config = with_changes(config, {k: v for k, v in point.changes.items() if "${" not in str(v)})
    if point.choices.get("parallel"):
        config = with_changes(config | {"parallel": base["parallel"]}, {})
    config = merged(config, {"model": {"name": value_at(config, "model.path") or "unknown"}})
    config = _with_host_name(config, command)
    unknown_env = (*(name for name in command.env if name not in env), *[ANY_VARIABLE] * command.env_unread)
    complete = reading.written.complete and not any(note.endswith(DOUBTED) for note in notes)
    written = replace(
        reading.written, notes=(*notes, *reading.written.notes), complete=complete, unknown_env=unknown_env
    )
    return Case(to_spec(config), asked.overrides, written)


def _with_host_name(config: Config, command: Command) -> Config:
    """A folder that cannot be read is known by its name, and the one outside a container is the true one."""
    path = PurePath(value_at(config, "model.path") or "")
    name = command.host_names.get(str(path), path.name)
    known = name != path.name and UNKNOWN not in name
    return merged({"model": {"like": name}}, config) if known else config


def _likely_platform(command: Command, point: Point) -> str:
    device = str(point.changes.get("platform.device", ""))
    if known := platform_of_device(device):
        return known
    text = " ".join([*command.env, *command.argv])
    versions = [*command.versions, *(key.removeprefix("versions.") for key in point.changes)]
    if ASCEND_SIGNS.search(text) or "vllm_ascend" in versions:
        return "npu"
    return "npu" if detect_platform() == "npu" and not device else "cuda"
