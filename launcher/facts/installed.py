"""What an interpreter holds."""

import sys
from pathlib import Path
from typing import TypeVar

import msgspec

from launcher.core.call import cached_for_call
from launcher.core.versions import Installed
from launcher.facts import probe

PROBE_SECONDS = 30


class Distribution(msgspec.Struct, frozen=True):
    name: str
    version: str
    requires: tuple[str, ...]


class Survey(msgspec.Struct, frozen=True):
    distributions: tuple[Distribution, ...] = ()  # in the order of the interpreter's path
    folders: dict[str, str] = {}  # by module
    markers: dict[str, str] = {}  # for the conditions of requirements
    problem: str | None = None


Answer = TypeVar("Answer", Installed, Survey)


def installed_in(python: str | None = None, needed: tuple[str, ...] = ()) -> Installed:
    """The packages of an interpreter, this one by default. The usual ones are always looked for."""
    return _ask(python, tuple(name for name in needed if name not in probe.PACKAGES))


def survey_of(python: str, modules: tuple[str, ...]) -> Survey:
    """Everything that an interpreter holds, and where the modules lie. Too slow for a dry run."""
    return _run_script(python, Path(__file__).with_name("survey.py"), modules, Survey)


@cached_for_call
def _ask(python: str | None, also: tuple[str, ...]) -> Installed:
    if python in (None, sys.executable):
        return msgspec.convert(probe.probe(also), Installed)
    return _run_script(str(python), Path(probe.__file__), also, Installed)


def _run_script(python: str, script: Path, arguments: tuple[str, ...], answer: type[Answer]) -> Answer:
    import subprocess

    argv = [python, "-c", script.read_text(encoding="utf-8"), *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS)
        return msgspec.json.decode(done.stdout.rstrip().rpartition(b"\n")[2], type=answer)
    except subprocess.TimeoutExpired:
        why = f"it did not answer in {PROBE_SECONDS} s"
    except msgspec.DecodeError:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        why = f"it is not a working Python (exit status {done.returncode}{': ' if said else ''}{said})"
    except (OSError, ValueError) as problem:
        why = "it is a folder, not its bin/python" if Path(argv[0]).is_dir() else _reason(problem)
    return answer(problem=f"cannot run {python}: {why}")


def _reason(problem: Exception) -> str:
    return str(getattr(problem, "strerror", None) or problem).lower()
