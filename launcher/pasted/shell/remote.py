"""Commands that hand a script to another machine: ssh and sbatch."""

from dataclasses import dataclass, replace
from pathlib import Path

from launcher.pasted.shell.options import only, split_options
from launcher.pasted.shell.slurm import SBATCH_TAKES_VALUE, by_long_name, enter_job
from launcher.pasted.shell.state import GAP, Call, Files, Place, State, Value
from launcher.pasted.shell.wrappers import program

SSH_TAKES_VALUE = only("-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w")


@dataclass(frozen=True)
class Remote:
    text: str
    state: State


def remote_script(call: Call, stdin: str | None, files: Files) -> Remote | None:
    name = program(call.argv)
    return _ssh(call, stdin) if name == "ssh" else _sbatch(call, stdin, files) if name == "sbatch" else None


def _ssh(call: Call, stdin: str | None) -> Remote | None:
    _, rest = split_options(call.argv[1:], SSH_TAKES_VALUE)
    _, words = split_options(rest[1:], SSH_TAKES_VALUE)
    text = stdin if words in ([], ["bash"], ["bash", "-s"], ["sh"]) else " ".join(words)
    if not rest or text is None:
        return None
    machine = object() if GAP in rest[0] else rest[0].rpartition("@")[2]
    wrappers = (*call.place.wrappers, "ssh")
    return Remote(text, State(Place(Path(GAP), notes=call.place.notes, machine=machine, wrappers=wrappers)))


def _sbatch(call: Call, stdin: str | None, files: Files) -> Remote | None:
    options, rest = split_options(call.argv[1:], SBATCH_TAKES_VALUE)
    given = by_long_name(options)
    text = given.pop("wrap", None) or (files.read(call.place.on_host(rest[0])) if rest else stdin)
    if text is None:
        return None
    place = replace(call.place, machine=object())
    state = State(place, dict(call.env), frozenset(call.env), Value(tuple(rest[1:])))
    enter_job(text, state, given)
    return Remote(text, state)
