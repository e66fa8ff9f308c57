"""The parts of a deep check's question that are the same for every engine."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from launcher.core.command import UNKNOWN
from launcher.core.engine_check import Question
from launcher.core.launch import Launch
from launcher.core.plan import ADDRESS, HEAD, INTERFACE
from launcher.core.secrets import HIDDEN, revealed
from launcher.facts import hub
from launcher.facts.folders import exists, is_folder, local_path
from launcher.facts.mounts import outside
from launcher.facts.weight_faults import model_fault

# A pasted script sets the engine's switches. It does not choose what code is loaded, or where a token goes.
SWITCHES = re.compile(
    r"(VLLM|(PY)?TORCH|ASCEND|[NH]CCL|CUDA_VISIBLE|DIFFUS.*_ATT|HF_HUB_OFFLINE)(?!.*(PATH|DIR|ROOT|URL))"
)
ON_THIS_MACHINE = {HEAD: "127.0.0.1", ADDRESS: "127.0.0.1", INTERFACE: "lo"}
CONFIGS = ("config.json", "model_index.json")
LARGEST_NODE = 16
# For a part that is known only by its name or its size.
USUAL_DEVICE = {"memory_gib": 80, "capability": 9.0, "series": "A2"}


def question_for(
    launch: Launch,
    examiner: str,
    words: Sequence[str],
    plain_words: Sequence[str],
    env: dict[str, str],
    files: dict[str, str] | None = None,
) -> Question:
    """The model stands in `words` as `model.path` has it. Its folder is put in, if it has one here."""
    facts, named = launch.model, str(launch.spec.model.path)
    folder = model_files_folder(launch)
    model = str(folder or named)
    stands_in = facts.config is not None and not folder and facts.source != "the hub"
    # Its own code is not here, so the engine must know the model by itself.
    lacks_code = stands_in and "auto_map" in (facts.config or {}) and "--trust-remote-code" in plain_words
    config = {
        key: value for key, value in (facts.config or {}).items() if not lacks_code or key != "auto_map"
    }
    if launch.pasted:
        env = {name: value for name, value in env.items() if SWITCHES.match(name) and value != HIDDEN}
    return Question(
        examiner=examiner,
        words=_here(words, named, model),
        plain_words=_here(plain_words, named, model),
        env={
            name: _filled(value)
            for name, value in revealed(env, launch.secrets).items()
            if UNKNOWN not in value
        },
        folder=_working_folder(launch),
        device=_device(launch),
        model=model,
        files=files or {},
        model_files={"config.json": json.dumps(config)} if stands_in else {},
        has_weights=bool(folder and not model_fault(folder)),
        shape_is_sure=bool(folder)
        or facts.source == "the hub"
        or (bool(launch.spec.model.config) and not lacks_code),
    )


def model_files_folder(launch: Launch) -> Path | None:
    """The model's own files, or some: in its folder, beside a config that was given, or in a cache."""
    spec = launch.spec
    if spec.scheduler == "ssh":  # the hosts lack this machine's files
        return None
    path, given = outside(spec, str(spec.model.path)), local_path(spec.model.config or "")
    if is_folder(local_path(path)):
        return local_path(path).absolute()
    if spec.model.config:
        folder = given.parent if given.name in CONFIGS else given
        lacks_code = "auto_map" in (launch.model.config or {}) and not any(folder.glob("*.py"))
        return folder.absolute() if is_folder(folder) and not lacks_code else None
    if not hub.is_hub_id(path):
        return None
    env, revision = os.environ | spec.env, str(launch.args.get("revision") or "main")
    on_modelscope = launch.backend.uses_modelscope(spec)
    cached = hub.modelscope_folder(path, env) if on_modelscope else hub.cached_folder(path, revision, env)
    return cached if cached and any(exists(cached / name) for name in CONFIGS) else None


def _here(words: Iterable[str], named: str, model: str) -> tuple[str, ...]:
    return tuple(model if word == named else _filled(word) for word in words)


def _filled(text: str) -> str:
    for mark, value in ON_THIS_MACHINE.items():
        text = text.replace(mark, value)
    return text


def _working_folder(launch: Launch) -> str:
    folder = launch.pasted and launch.pasted.folder
    return folder if folder and Path(folder).is_dir() else str(Path.cwd())


def _device(launch: Launch) -> dict[str, object]:
    hardware, platform = launch.hardware, launch.platform
    count = max(launch.devices_needed, LARGEST_NODE) if hardware.count_assumed else hardware.per_node
    known = {name: getattr(hardware.device, name) or usual for name, usual in USUAL_DEVICE.items()}
    return {"platform": platform.name, "name": hardware.device.name, "count": count, **known}
