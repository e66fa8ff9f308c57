"""Shell completion of verbs, groups, choices and keys."""

import os
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from typer.completion import get_completion_inspect_parameters

from launcher.backends import backend_names
from launcher.cli.verbs import VERBS
from launcher.config.compose import groups
from launcher.config.schema import KEYS, choices_of


def mend_bash_words() -> None:
    """Bash hands over `model=` as two words. Move on to the empty value that follows them."""
    words, place = os.environ["COMP_WORDS"].split(), int(os.environ.get("COMP_CWORD", "0"))
    if words[place : place + 1] == ["="]:
        os.environ |= {"COMP_WORDS": " ".join(words[: place + 1]), "COMP_CWORD": str(place + 1)}


def typed_words() -> list[str]:
    """The words before the cursor's, in bash or in the other shells."""
    if "COMP_WORDS" in os.environ:
        return os.environ["COMP_WORDS"].split()[1 : int(os.environ.get("COMP_CWORD", "0"))]
    with suppress(ValueError):
        return shlex.split(os.environ.get("_TYPER_COMPLETE_ARGS", ""))[1:]
    return []


def complete_override(incomplete: str) -> list[str]:
    before = typed_words()
    folders = [Path(word).expanduser() for flag, word in pairwise(before) if flag == "--config-dir"]
    choices = groups(tuple(folder for folder in folders if folder.is_dir())) | {"backend": [*backend_names()]}
    if before[-1:] == ["="] and len(before) > 1:
        return _values(before[-2], incomplete, choices)
    key, equals, value = incomplete.partition("=")
    if equals:
        return [f"{key}={one}" for one in _values(key, value, choices)]
    leaves = [name for name in KEYS if "*" not in name and not any(k.startswith(f"{name}.") for k in KEYS)]
    chosen = (
        [f"{group}={one}" for group in choices for one in choices[group]] if incomplete in choices else []
    )
    verbs = [] if set(before) - {incomplete} else VERBS
    return [*verbs, *chosen, *(f"{name}=" for name in (*choices, *leaves))]


def complete_run() -> list[str]:
    from launcher.runs.services.index import entries

    return [service.name for _, service in entries()]


def _values(key: str, typed: str, choices: dict[str, list[str]]) -> list[str]:
    key = key.lstrip("+")
    values = choices.get(key) or (("true", "false") if KEYS.get(key) is bool else choices_of(KEYS.get(key)))
    earlier = typed[: typed.rfind(",") + 1]  # in a sweep
    return [earlier + value for value in values]


def prepare_completion() -> None:
    get_completion_inspect_parameters()  # registers Typer's shells, which only a Typer app does by itself
    if "COMP_WORDS" in os.environ:
        mend_bash_words()
