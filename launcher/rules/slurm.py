"""What Slurm would turn down."""

import re
import shutil
from collections.abc import Iterator

from launcher.core.findings import Report, error, note
from launcher.core.launch import Launch
from launcher.rules.base import Topic

SBATCH = "https://slurm.schedmd.com/sbatch.html"
SLURM_TIME = r"(?i)(\d+-)?\d+(:\d+){0,2}|unlimited|infinite|-1"
SECONDS_IN_HOUR = 3600
# The plan and the launcher depend on these, in their long and short forms.
OWN_OPTIONS = {
    "nodes N ntasks n ntasks-per-node ntasks-per-gpu": "each of platform.nodes runs one task",
    "output o error e open-mode chdir D": "the job runs in the run folder, and writes its log there",
    "array a wrap wait W test-only clusters M": "the launcher follows one job (-m makes a sweep)",
    "export export-file": "keys reach the job through its environment",
}

rule = Topic(topic="schedulers", kind="own", schedulers=("slurm",))


@rule("slurm-absent")
def slurm_absent(launch: Launch) -> Iterator[Report]:
    """A real run with scheduler=slurm submits and follows its job with Slurm's own commands."""
    if launch.mode != "run":
        return
    if missing := [tool for tool in ("sbatch", "squeue", "scancel") if not shutil.which(tool)]:
        yield error(
            f"this machine has no {' or '.join(missing)} on its PATH",
            "Run it on a login node, or add --dry-run to see the batch script.",
        )


@rule("slurm-option", source=SBATCH)
def slurm_option(launch: Launch) -> Iterator[Report]:
    """slurm.options holds sbatch's long options, apart from those that the plan decides."""
    slurm = launch.spec.slurm
    if slurm.time is not None and not re.fullmatch(SLURM_TIME, slurm.time):
        yield error(
            f"slurm.time={slurm.time} is not a time limit",
            "Write minutes, hours:minutes:seconds or days-hours, such as 90, 1:30:00 or 2-0.",
        )
    elif slurm.time and re.fullmatch(r"\d{4,9}", slurm.time) and int(slurm.time) >= SECONDS_IN_HOUR:
        yield note(
            f"slurm.time={slurm.time} is in minutes, which is {int(slurm.time) / 60:.0f} hours",
            "YAML turns a bare 1:30:00 into 5400, so quote it in a config file.",
        )
    for key, value in slurm.options.items():
        name, without = key.lstrip("-").replace("_", "-"), {f"slurm.options.{key}": None}
        if why := next((why for names, why in OWN_OPTIONS.items() if name in names.split()), None):
            yield error(f"slurm.options.{key} cannot be set, because {why}", "Leave it out.", without)
        elif not re.fullmatch(r"[a-z][a-z0-9-]+", name) or isinstance(value, dict) or "\0" in str(value):
            yield error(
                f"slurm.options.{key} is not a long option of sbatch with a plain value",
                "Write it as in +slurm.options.qos=high or +slurm.options.exclusive=true.",
                without,
            )
