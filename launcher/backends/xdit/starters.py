"""How an xDiT command starts its processes: through `xdit`, torchrun or plain Python."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import PurePath

from launcher.backends.shared.python import after_python, is_python
from launcher.core.command import UNKNOWN

RUNNER = "xfuser.runner"
TORCHRUN_MODULES = ("torch.distributed.run", "torch.distributed.launch")
TORCHRUN_SWITCHES = (
    "-m",
    "--module",
    "--standalone",
    "--no-python",
    "--run-path",
    "--use-env",
    "--virtual-local-rank",
)
# `xdit` takes these for torchrun, in this spelling only.
XDIT_OPTIONS = ("--nnodes", "--node_rank", "--master_addr", "--master_port", "--nproc_per_node")
DEGREE = re.compile(r"--((ulysses|ring)[-_]degree|(tensor|data|pipefusion)([-_])parallel\4degree)")


@dataclass(frozen=True)
class Start:
    tool: str  # "xdit", "torchrun" or "python"
    script: str  # RUNNER, however it was named
    words: list[str]  # the script's arguments
    options: dict[str, str] = field(default_factory=dict)  # torchrun's, with dashes and without the first two


def start_of(argv: Sequence[str]) -> Start | None:
    through_python = bool(argv) and (is_python(argv[0]) or argv[0] == UNKNOWN)
    words = after_python(argv) if through_python else list(argv)
    if not words:
        return None
    name = PurePath(words[0]).name
    if name in ("xdit", "xfuser.cli"):
        return _xdit(words[1:])
    if name == "torchrun" or name in TORCHRUN_MODULES:
        return _torchrun(words[1:])
    return Start("python", _script(words[0]), words[1:]) if through_python else None


def whole(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"\d{1,6}", text, re.ASCII) else None


def _script(word: str) -> str:
    return RUNNER if re.search(r"(^|/)xfuser[./]runner(\.py)?$", word) else word


def _option_name(option: str) -> str:
    return option.lstrip("-").replace("_", "-")


def _torchrun(words: list[str]) -> Start | None:
    options, position = {}, 0
    while position < len(words):
        word, position = words[position], position + 1
        option, equals, value = word.partition("=")
        if word == UNKNOWN and any(w.endswith(".py") or w == "-m" for w in words[position : position + 16]):
            options[UNKNOWN] = UNKNOWN  # such as $DISTRIBUTED_ARGS
        elif not word.startswith("-"):
            return Start("torchrun", _script(word), words[position:], options)
        elif equals or option.replace("_", "-") in TORCHRUN_SWITCHES or position == len(words):
            options[_option_name(option)] = value
        else:
            options[_option_name(option)], position = words[position], position + 1
    return None


def _xdit(words: list[str]) -> Start:
    """As xfuser/cli.py does it, which counts only the degrees that are spelt out in full."""
    options, rest, degrees = {}, [], []
    for word, before, after in zip(words, ["", *words], [*words[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        if option in XDIT_OPTIONS:
            options[_option_name(option)] = value if equals else after
        elif before not in XDIT_OPTIONS:
            rest.append(word)
        if DEGREE.fullmatch(option):
            degrees.append(whole(value if equals else after) or 1)
    derived = prod(degrees[:64]) * 2 ** ("--use_cfg_parallel" in rest)
    return Start("xdit", RUNNER, rest, {"nproc-per-node": str(derived)} | options)
