"""The scripts and the command that `check` and `import` are given."""

import sys
from dataclasses import replace
from pathlib import Path

from launcher.core.errors import UsageError
from launcher.core.files import MAX_FILE_BYTES, decode
from launcher.pasted.script import Script, script_from
from launcher.pasted.shell import read_script


def only_config(model_configs: list[Path] | None) -> Path | None:
    if len(set(model_configs or ())) > 1:
        raise UsageError(
            "--model-config is given twice, and one config describes every launch. Check them apart."
        )
    return model_configs[0] if model_configs else None


def read_scripts(
    overrides: list[str] | None, files: list[str] | None, typed: list[str]
) -> tuple[list[Script], list[str]]:
    """The scripts, and the overrides without any `-`. `typed` are the words after --."""
    words = overrides or []
    names = dict.fromkeys([*(files or ()), *(word for word in words if word == "-")])
    if not (names or typed):
        raise UsageError("give --script FILE or a command after --, as in: -- vllm serve MODEL -tp 4")
    scripts = [
        _standard_input() if name == "-" else replace(script_from(Path(name)), name=name) for name in names
    ]
    return scripts + ([script_from(typed)] if typed else []), [word for word in words if word != "-"]


def _standard_input() -> Script:
    text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "standard input")
    return Script("standard input", read_script(text, Path()))
