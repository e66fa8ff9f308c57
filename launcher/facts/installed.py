"""What an interpreter holds."""

import sys
from pathlib import Path

import msgspec

from launcher.core.call import cached_for_call
from launcher.core.versions import Installed
from launcher.facts import probe

PROBE_SECONDS = 30


def installed_in(python: str | None = None, needed: tuple[str, ...] = ()) -> Installed:
    """The packages of an interpreter, this one by default. The usual ones are always looked for."""
    return _ask(python, tuple(name for name in needed if name not in probe.PACKAGES))


@cached_for_call
def _ask(python: str | None, also: tuple[str, ...]) -> Installed:
    if python in (None, sys.executable):
        return msgspec.convert(probe.probe(also), Installed)
    import subprocess

    argv = [str(python), "-c", Path(probe.__file__).read_text(encoding="utf-8"), *also]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS)
        return msgspec.json.decode(done.stdout.rstrip().rpartition(b"\n")[2], type=Installed)
    except subprocess.TimeoutExpired:
        why = f"it did not answer in {PROBE_SECONDS} s"
    except msgspec.DecodeError:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        why = f"it is not a working Python (exit status {done.returncode}{': ' if said else ''}{said})"
    except (OSError, ValueError) as problem:
        why = "it is a folder, not its bin/python" if Path(argv[0]).is_dir() else _reason(problem)
    return Installed(problem=f"cannot run {python}: {why}")


def _reason(problem: Exception) -> str:
    return str(getattr(problem, "strerror", None) or problem).lower()
