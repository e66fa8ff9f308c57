"""The options of sbatch and srun, on a command line or in #SBATCH lines."""

import re
import shlex
from dataclasses import replace

from launcher.facts.gres import allocation_of
from launcher.pasted.shell.options import Options, all_but, split_options
from launcher.pasted.shell.state import State, Value

SWITCHES = (
    "-v --verbose -Q --quiet -k --no-kill -O --overcommit -s --oversubscribe -H --hold --exclusive "
    "--contiguous --spread-job --nice --propagate --reboot --test-only --use-min-nodes "
)
SBATCH_TAKES_VALUE = all_but(
    SWITCHES + "-W --wait --parsable --requeue --no-requeue --get-user-env --ignore-pbs"
)
SRUN_TAKES_VALUE = all_but(
    SWITCHES + "-l --label -u --unbuffered -K --kill-on-bad-exit -E --preserve-env -I --immediate -X "
    "--disable-status -Z --no-allocate --pty --overlap --exact --x11 --resv-ports --quit-on-interrupt "
    "--container-mount-home --no-container-mount-home --container-writable --container-remap-root "
    "--no-container-remap-root --container-entrypoint --no-container-entrypoint"
)
SHORT_FORMS = (
    "A=account a=array B=extra-node-info b=begin C=constraint c=cpus-per-task D=chdir d=dependency e=error "
    "F=nodefile G=gpus H=hold i=input J=job-name k=no-kill L=licenses M=clusters m=distribution N=nodes "
    "n=ntasks O=overcommit o=output p=partition Q=quiet q=qos S=core-spec s=oversubscribe t=time v=verbose "
    "W=wait w=nodelist x=exclude"
)
LONG_NAME = dict(pair.split("=") for pair in SHORT_FORMS.split())
DIRECTIVE = "#SBATCH"


def by_long_name(options: Options) -> dict[str, str]:
    """A switch has the value ""."""
    return {LONG_NAME.get(name.lstrip("-"), name.lstrip("-")): value for name, value in options}


def enter_job(text: str, state: State, given: dict[str, str]) -> None:
    """Start a batch script. What is `given` to sbatch wins over the script's own lines."""
    options, notes = _directives(text)
    options |= given
    place = state.place.noting(*notes)
    if options:
        state.assign("SLURM_SUBMIT_DIR", Value((str(place.folder),)), export=False)
        place = replace(place.in_folder(options["chdir"]) if "chdir" in options else place, job=options)
    state.place, allocation = place, allocation_of(options)
    for name, count in (
        ("SLURM_NNODES", allocation.nodes),
        ("SLURM_JOB_NUM_NODES", allocation.nodes),
        ("SLURM_GPUS_ON_NODE", allocation.per_node),
        ("SLURM_GPUS_PER_NODE", options.get("gpus-per-node")),
        ("SLURM_CPUS_PER_TASK", options.get("cpus-per-task")),
    ):
        if count:
            state.assign(name, Value((str(count),)))


def _directives(text: str) -> tuple[dict[str, str], list[str]]:
    """sbatch reads them at the start of a line, and only up to the first command."""
    options: dict[str, str] = {}
    notes, in_header = [], True
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(rf"\s*{DIRECTIVE}\s", line):
            in_header = in_header and line.lstrip()[:1] in ("", "#")
        elif not (in_header and line.startswith(DIRECTIVE)):
            notes.append(
                f"sbatch ignores line {number}: {DIRECTIVE} counts only unindented, before any command"
            )
        else:
            try:
                words = shlex.split(line.removeprefix(DIRECTIVE), comments=True)
            except ValueError:
                words = [line]
            found, rest = split_options(words, SBATCH_TAKES_VALUE)
            if rest[:1] in (["hetjob"], ["packjob"]):
                return {}, [f"the {DIRECTIVE} lines of a heterogeneous job were not read"]
            options |= by_long_name(found)
            notes += [f"line {number} has words that are no option of sbatch"] if rest else []
    return options, notes[:8]
