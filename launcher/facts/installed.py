"""What an interpreter holds."""

import sys
from pathlib import Path
from typing import TypeVar

import msgspec

from launcher.core.call import cached_for_call
from launcher.core.site import Site
from launcher.core.versions import Installed
from launcher.facts import probe
from launcher.facts.boot import WITHOUT_WORKING_FOLDER
from launcher.facts.folders import is_folder

PROBE_SECONDS = 30
FAR_PROBE_SECONDS = 600  # some storage drivers copy the whole image for each container
RUN_INPUT = f"{WITHOUT_WORKING_FOLDER};exec(sys.stdin.read())"
HERE = Site()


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


def installed_in(python: str | None = None, needed: tuple[str, ...] = (), site: Site = HERE) -> Installed:
    """The packages of an interpreter, by default this one or the site's python3.

    The usual ones are always looked for.
    """
    return _ask(python, tuple(name for name in needed if name not in probe.PACKAGES), site)


def survey_of(python: str | None, modules: tuple[str, ...], site: Site = HERE) -> Survey:
    """Everything that an interpreter holds, and where the modules lie. Too slow for a dry run."""
    return _run_script(python, Path(__file__).with_name("survey.py"), modules, Survey, site)


@cached_for_call
def _ask(python: str | None, also: tuple[str, ...], site: Site) -> Installed:
    if python in (None, sys.executable) and not site.is_far:
        return msgspec.convert(probe.probe(also), Installed)
    return _run_script(python, Path(probe.__file__), also, Installed, site)


def _run_script(
    python: str | None, script: Path, arguments: tuple[str, ...], answer: type[Answer], site: Site
) -> Answer:
    from launcher.facts.asking import NoReplyError, ask

    python = python or ("python3" if site.is_far else sys.executable)
    seconds = FAR_PROBE_SECONDS if site.is_far else PROBE_SECONDS
    try:
        reply = ask(site, (python, "-c", RUN_INPUT, *arguments), seconds, script.read_text(encoding="utf-8"))
        return msgspec.json.decode(reply.output.rstrip().rpartition(b"\n")[2], type=answer)
    except msgspec.DecodeError:
        how = f"exit status {reply.status}{': ' if reply.said else ''}{reply.said}"
        why = how if site.is_far else f"it is not a working Python ({how})"
    except NoReplyError as problem:
        why = "it is a folder, not its bin/python" if is_folder(python) and not site.is_far else str(problem)
    place = " in the image" * bool(site.container) + f" on {site.host}" * bool(site.host)
    return answer(problem=f"cannot run {python}{place}: {why}")
