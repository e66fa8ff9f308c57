"""Run a short command at a site, and leave no container behind."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.site import NAME, Site

REMOVAL_SECONDS = 60
HINT = re.compile(r"(Run|See) '\w+ (run )?--help'")  # Docker's last line, after its error


class NoReplyError(Exception):
    """The command did not start, or did not end."""


class Reply(Struct, frozen=True):
    status: int
    output: bytes
    errors: str

    @property
    def said(self) -> str:
        """Its last line of complaint."""
        lines = [line.strip() for line in self.errors.splitlines() if line.strip() and not HINT.match(line)]
        return lines[-1][:400] if lines else ""


def named(site: Site) -> Site:
    """With a name for one container."""
    name = f"launch-check-{os.urandom(6).hex()}"
    container, removal = (
        tuple(word.replace(NAME, name) for word in words) for words in (site.container, site.removal)
    )
    return replace(site, container=container, removal=removal)


def remove(site: Site) -> None:
    """End the container of a site that is named."""
    if site.removal:
        with suppress(NoReplyError):
            _run(site.on_host(*site.removal), REMOVAL_SECONDS)


def ask(site: Site, argv: Sequence[str], seconds: float, given: str = "") -> Reply:
    """`given` is its input. A script goes that way, since some login shells take no newline in a word."""
    site, reply = named(site), None
    try:
        reply = _run(site.command(*argv), seconds, given, apart=bool(site.container))
        return reply
    finally:
        if reply is None or reply.status:
            remove(site)


def ask_shell(site: Site, script: str, words: Sequence[str], seconds: float) -> Reply:
    return ask(site, ("/bin/sh", "-s", "--", *words), seconds, f"{{ {script}\n}} </dev/null")


def _run(argv: Sequence[str], seconds: float, given: str = "", apart: bool = True) -> Reply:
    """`apart` keeps our terminal's signals from a runtime, which would leave a half-made container."""
    try:
        # Not pipes, which an ssh master that stays behind would hold open.
        with TemporaryFile() as output, TemporaryFile() as errors:
            done = subprocess.run(
                argv,
                input=given.encode(),
                stdout=output,
                stderr=errors,
                timeout=seconds,
                start_new_session=apart,
            )
            output.seek(0)
            errors.seek(0)
            return Reply(done.returncode, output.read(), errors.read().decode(errors="replace"))
    except subprocess.TimeoutExpired:
        raise NoReplyError(f"it did not answer in {seconds:g} s") from None
    except (OSError, ValueError) as problem:
        raise NoReplyError(str(getattr(problem, "strerror", None) or problem).lower()) from None
