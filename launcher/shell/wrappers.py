"""Programs that only start another program."""

import re
from collections.abc import Callable
from dataclasses import replace

from launcher.shell.expansion import NAME
from launcher.shell.options import all_but, only, split_options, values
from launcher.shell.state import Call, Value, unknown

CONDA_RUN = only("-n --name -p --prefix --cwd")
# Which options take a value, and how many plain words come before the command.
WRAPPERS: dict[str, tuple[Callable[[str], bool], int]] = {
    "nohup": (only(""), 0),
    "setsid": (only(""), 0),
    "exec": (only("-a"), 0),
    "command": (only(""), 0),
    "nice": (only("-n --adjustment"), 0),
    "time": (only("-f --format -o --output"), 0),
    "stdbuf": (only("-i -o -e --input --output --error"), 0),
    "timeout": (only("-k --kill-after -s --signal"), 1),
    "taskset": (only(""), 1),
    "numactl": (all_but("-l --localalloc -a --all -b --balancing"), 0),
    "env": (only("-u --unset -C --chdir"), 0),
    "sudo": (only("-u --user -g --group -p --prompt -D --chdir"), 0),
    "srun": (
        all_but(
            "-l --label -u --unbuffered -v --verbose -Q --quiet -K --kill-on-bad-exit -k --no-kill -O "
            "--overcommit -s --oversubscribe -E --preserve-env -I --immediate -X --disable-status --pty "
            "--exclusive --overlap --exact --contiguous --spread-job --nice --propagate "
            "--container-mount-home --no-container-mount-home --container-writable --container-remap-root "
            "--no-container-remap-root --container-entrypoint --no-container-entrypoint"
        ),
        0,
    ),
    "uv run": (
        only(
            "-p --python -w --with --with-editable --with-requirements --extra --group --package --project "
            "--directory --env-file --index --index-url --extra-index-url --index-strategy --prerelease"
        ),
        0,
    ),
    "poetry run": (only(""), 0),
    "conda run": (CONDA_RUN, 0),
    "mamba run": (CONDA_RUN, 0),
    "micromamba run": (CONDA_RUN, 0),
}


def program(argv: list[str]) -> str:
    return argv[0].rpartition("/")[2]


def unwrapped(call: Call) -> Call | None:
    """The command inside, if this one is a wrapper."""
    name = program(call.argv)
    if name not in WRAPPERS:
        name = " ".join([name, *call.argv[1:2]])
    if name not in WRAPPERS:
        return None
    takes_value, skipped = WRAPPERS[name]
    options, rest = split_options(call.argv[len(name.split()) :], takes_value)
    env, place = dict(call.env), call.place
    if name == "command" and values(options, "-v", "-V"):
        return None
    if name == "uv run" and values(options, "-m", "--module"):
        rest = ["python", "-m", *rest]
    if name == "sudo" and env and not values(options, "-E", "--preserve-env"):
        env = dict.fromkeys(env, unknown("sudo without -E usually drops exported variables"))
    if name == "env":
        dropped = (
            env if values(options, "-i", "--", "--ignore-environment") else values(options, "-u", "--unset")
        )
        env = {variable: value for variable, value in env.items() if variable not in dropped}
        for folder in values(options, "-C", "--chdir"):
            place = replace(place, folder=place.on_host(folder))
    while name in ("env", "sudo") and rest and re.match(f"{NAME}=", rest[0]):
        variable, _, text = rest.pop(0).partition("=")
        env[variable] = Value((text,))
    return Call(rest[skipped:], env, place)
