"""Run several commands on a host in one login. It needs only a POSIX sh, whatever the login shell is."""

import re
from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import IO, NamedTuple, TypeVar

from launcher.core.site import CONNECT_SECONDS, Site

T = TypeVar("T")
R = TypeVar("R")
ANSWER_SECONDS = CONNECT_SECONDS + 100
LOGINS_AT_ONCE = 8  # sshd drops logins past ten, and all may pass through one jump host
MOST_BYTES = 2**27
# Whatever a banner or a profile prints lies outside these marks.
PART = re.compile(r"\n@launch-part (\S+)\n(.*?)\n@launch-status (\d+)\n", re.DOTALL)


class NoAnswer(Exception):
    """It holds ssh's own words."""


class Part(NamedTuple):
    status: int
    text: str  # with its standard error


def side_by_side(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(LOGINS_AT_ONCE) as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]


def run_parts(site: Site, setup: str, commands: dict[str, str]) -> dict[str, Part]:
    import subprocess
    from tempfile import TemporaryFile

    lines = (
        f"printf '\\n@launch-part {name}\\n'; ({command}) 2>&1; printf '\\n@launch-status %s\\n' $?"
        for name, command in commands.items()
    )
    script = "{\n" + "\n".join((setup or ":", *lines)) + "\n} </dev/null\n"
    # Files, since a shared connection's master can keep a pipe open long after the command has ended.
    with TemporaryFile() as out, TemporaryFile() as err:
        try:
            argv = site.on_host("sh", "-s")
            done = subprocess.run(argv, input=script.encode(), stdout=out, stderr=err, timeout=ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            raise NoAnswer(f"it gave no answer in {ANSWER_SECONDS} s") from None
        except OSError as problem:
            raise NoAnswer(f"ssh cannot be run: {problem.strerror}") from None
        text = _text_of(out)
        parts = {name: Part(int(status), said) for name, said, status in PART.findall(text)}
        if parts.keys() != commands.keys():
            said = last_words(err) or (not parts and last_words(out))
            raise NoAnswer(said or f"ssh ended with exit status {done.returncode}, and ran no command")
    return parts


def last_words(file: IO[bytes]) -> str:
    """The end of what ssh printed, on one line. A banner comes before it."""
    lines = ["".join(filter(str.isprintable, line)).strip("@ ") for line in _text_of(file).splitlines()]
    return " ".join([line for line in lines if line][-2:])[-400:]


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MOST_BYTES).decode(errors="replace").replace("\r\n", "\n")
