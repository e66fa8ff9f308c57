"""A batch script's options and set-up lines, as the slurm keys."""

import shlex
from math import ceil

from launcher.config.edit import merged
from launcher.config.schema import Config
from launcher.core.command import UNKNOWN, with_home
from launcher.core.secrets import holds_secret
from launcher.facts.gres import allocation_of
from launcher.pasted.reading import PastedLaunch
from launcher.rules.slurm import OWN_OPTIONS

OWN_KEYS = ("partition", "account", "time", "gres")
# Of srun's options, those that ask for an allocation. sbatch takes them too.
ALLOCATING = (
    *OWN_KEYS,
    "nodes",
    "qos",
    "constraint",
    "reservation",
    "nodelist",
    "exclude",
    "job-name",
    "mem",
)
TASKS = ("ntasks", "ntasks-per-node")


def with_job(pasted: PastedLaunch, config: Config, notes: list[str]) -> Config:
    command, step = pasted.command, pasted.command.step or {}
    asked = command.job or {
        name: value
        for name, value in step.items()
        if name in (*ALLOCATING, *TASKS) or name.startswith(("gpus", "cpus", "mem-per"))
    }
    if others := [f"--{name}"[len(name) == 1 :] for name in step if asked.get(name) != step[name]]:
        notes.append(f"srun's {', '.join(others)} could not be carried: launch runs one task on each node")
    given, nodes = allocation_of(asked), _nodes(pasted, asked, notes)
    options = {name: value for name, value in asked.items() if name != "nodes"}
    if given.per_node and (name := given.option[2:].partition("=")[0]) in ("gpus", "gpus-per-task"):
        # The count must hold for our nodes and tasks.
        part = options.pop(name).rpartition(":")[0]
        options["gpus-per-node"] = f"{part}:{given.per_node}".lstrip(":")
    slurm: Config = {}
    for name, value in options.items():
        why = next((why for names, why in OWN_OPTIONS.items() if name in names.split()), None)
        if UNKNOWN in name + value or holds_secret(f"--{name}={value}"):
            why = "its value is secret, or only known when the script runs"
        if why and not (name in TASKS and value == str(nodes if name == "ntasks" else 1)):
            notes.append(f"Slurm's --{name} is left out, because {why}")
        elif not why:
            slurm = merged(slurm, {name: value} if name in OWN_KEYS else {"options": {name: value or True}})
    if lines := _setup(pasted, notes):
        slurm["setup"] = lines
    platform: Config = {"nodes": nodes} | ({"devices": given.per_node} if given.per_node else {})
    if given.device and given.platform == pasted.spec.platform.name:
        platform["device"] = given.device
    return merged(config, {"scheduler": "slurm", "slurm": slurm, "platform": platform})


def _nodes(pasted: PastedLaunch, asked: dict[str, str], notes: list[str]) -> int:
    """launch spreads the ranks over all its nodes, so it gets only those that the command uses."""
    given, nodes, world = allocation_of(asked), pasted.spec.platform.nodes, pasted.spec.parallel.world
    spreads = (
        pasted.spec.engine.names_ray or pasted.details.nodes is None or world > (given.per_node or world)
    )
    if nodes == 1 and given.nodes and spreads:
        nodes = min(given.nodes, ceil(world / given.per_node)) if given.per_node else given.nodes
    if "nodes" in asked and given.nodes != nodes:
        notes.append(f"the job asks for --nodes={asked['nodes']}, but this command is seen to use {nodes}")
    return nodes


def _setup(pasted: PastedLaunch, notes: list[str]) -> list[str]:
    lines = []
    for words in pasted.command.setup:
        line = shlex.join(map(with_home, words))
        if UNKNOWN in line or holds_secret(line):
            notes.append(
                f"a `{words[0]}` line holds a key or an unknown part, and is left out of slurm.setup"
            )
        else:
            lines.append(line)
    return lines
