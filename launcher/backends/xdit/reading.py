"""A pasted xDiT command as a config."""

import re
from pathlib import PurePath
from typing import Any

import msgspec
from packaging.version import Version

from launcher.backends.shared.flags import parse_flags
from launcher.backends.shared.torchrun import read_worker_command
from launcher.backends.xdit.models import runner_of
from launcher.backends.xdit.starters import DEGREE, RUNNER, Start, start_of, whole
from launcher.config.aliases import KEY_OF_FLAG
from launcher.config.edit import with_value
from launcher.config.schema import kind_of
from launcher.core.backend import Args
from launcher.core.command import UNKNOWN, Command, PastedCommand, Reading
from launcher.core.recipe import recipes
from launcher.facts.flags import flag_table
from launcher.recipes import family_by_name

WORKER = "run_xdit.py"
# Stands for torchrun's `--nproc_per_node=gpu` in `PastedCommand.processes`.
ONE_PER_DEVICE = 0
FLAG_OF_KEY = {
    "image.height": "height",
    "image.width": "width",
    "image.steps": "num-inference-steps",
    "image.seed": "seed",
    "image.guidance": "guidance-scale",
}
DEGREE_FLAGS = {key: flag for flag, key in KEY_OF_FLAG.items() if flag.endswith("-degree")}
OFFLOAD_FLAGS = {"sequential": "enable-sequential-cpu-offload", "model": "enable-model-cpu-offload"}
DEFAULT_SEED = 42
TELLING_FLAGS = re.compile(
    rf"{DEGREE.pattern}|--(use.cfg.parallel|use.parallel.vae|no.use.resolution.binning)"
)
# The verdict can rest on the value of these.
DECISIVE = re.compile(r"degree|size|height|width|patch|layer|sequence|backend")


def recognises(command: Command) -> bool:
    if (start := start_of(command.argv)) is None:
        return False
    name, options = PurePath(start.script).name, {word.partition("=")[0] for word in start.words}
    if name in (RUNNER, WORKER) or (name.endswith("_example.py") and {"--model", "--prompt"} <= options):
        return True
    telling = any(TELLING_FLAGS.fullmatch(option) for option in options)
    if start.tool == "python":
        return telling and name.endswith("_example.py")
    return telling or (
        "--model" in options
        and bool(options & {"--num_inference_steps", "--warmup_steps"})
        and "--prompt" in options
    )


def read(command: Command, versions: dict[str, Version]) -> Reading:
    start = start_of(command.argv) or Start("xdit", RUNNER, [])
    if PurePath(start.script).name == WORKER:
        return read_worker_command(command)
    table = flag_table("xdit" if start.script == RUNNER else "xfuser", versions["xfuser"])
    positionals, flags = parse_flags(start.words, [table])
    config = _config(start, dict(flags), versions["xfuser"])
    processes, nodes = _processes(start, flags), whole(start.options.get("nnodes", "1"))
    if nodes and 1 < nodes <= 4096:
        config["platform"] = {"nodes": nodes}

    unread = [f"the value of --{f}" for f, value in flags.items() if DECISIVE.search(f) and value == UNKNOWN]
    lists = [value[1:] for value in flags.values() if isinstance(value, list)]
    if UNKNOWN in str([positionals, *flags, *lists]):
        unread.append("part of the arguments")
    notes = [f"{part} is only known when the script runs" for part in unread]
    if processes is None or not nodes:
        notes.append("the command does not show how many processes it starts, so that was not checked")
    return Reading(
        config,
        PastedCommand(
            start.tool,
            flags,
            tuple(start.words),
            start.script,
            processes,
            nodes or None,
            tuple(notes),
            tuple(_problems(start, positionals, flags, nodes)),
            complete=not unread,
        ),
    )


def _config(start: Start, args: Args, xfuser: Version) -> dict[str, Any]:
    """Move each flag that has a key, and a value that fits it, out of `args`."""
    path = args.pop("model") if isinstance(args.get("model"), str) else None
    path = None if path is None or UNKNOWN in PurePath(path).name else path
    family = family_by_name(path or "")
    if family == "other":
        script = PurePath(start.script).name
        family = next((n for n, one in recipes().items() if one.xdit and script in one.xdit.examples), family)
    image: dict[str, Any] = {"seed": DEFAULT_SEED}
    if start.script == RUNNER and (model := runner_of(xfuser).model(path)) and model.height:
        image |= {"height": model.height, "width": model.width}
    config = {"model": {"family": family, "path": path}, "workload": "generate", "image": image}
    for key, flag in FLAG_OF_KEY.items():
        if flag in args and _fits(key, args[flag]):
            config = with_value(config, key, args.pop(flag))
    if isinstance(args.get("prompt"), list):
        config["prompts"] = args.pop("prompt")
    if isinstance(args.get("negative-prompt"), list) and len(args["negative-prompt"]) == 1:
        config["negative_prompt"] = args.pop("negative-prompt")[0]
    if args.get("use-cfg-parallel") is True:
        config["parallel"] = {"cfg": 1 + args.pop("use-cfg-parallel")}
    engine: dict[str, Any] = {}
    if offload := next((mode for mode, flag in OFFLOAD_FLAGS.items() if args.get(flag) is True), None):
        engine["offload"] = offload
        del args[OFFLOAD_FLAGS[offload]]
    engine["args"] = {
        flag: value
        for flag, value in args.items()
        if UNKNOWN not in flag and not (flag in KEY_OF_FLAG and UNKNOWN in str(value))
    }
    return config | {"engine": engine}


def _fits(key: str, value: Any) -> bool:
    try:
        msgspec.convert(value, kind_of(key))
    except msgspec.ValidationError:
        return False
    return True


def _processes(start: Start, flags: Args) -> int | None:
    """On each node."""
    if flags.get("use-ray"):
        return whole(str(flags.get("ray-world-size", 1))) or None
    if start.tool == "python":
        return None  # Something outside, such as srun, may start the others.
    given = next((value for name, value in start.options.items() if name.startswith("nproc")), None)
    if UNKNOWN in start.options:
        return None
    return ONE_PER_DEVICE if given in ("gpu", "auto") else whole(given or "1") or None


def _problems(start: Start, positionals: list[str], flags: Args, nodes: int | None) -> list[str]:
    problems = [
        f"--{name} is {value}, so nothing would start"
        for name, value in start.options.items()
        if name.startswith(("nnodes", "nproc")) and re.fullmatch(r"(\d+:)?(0+|-\d+)", value)
    ]
    rank = whole(start.options.get("node-rank"))
    if (
        nodes
        and rank
        and rank >= nodes
        and not start.options.keys() & {UNKNOWN, "rdzv-backend", "standalone"}
    ):
        problems.append(f"node rank {rank} is not one of the {nodes} nodes, which count from 0")
    if start.script == RUNNER and UNKNOWN not in str([positionals, flags]):
        if positionals:
            problems.append(f"no flag takes the word {positionals[0][:80]!r}, so xdit calls it unrecognized")
        if "model" not in flags:
            problems.append("xdit needs --model")
    return problems


def spell(key: str, value: Any) -> str | None:
    flag: str | None
    if key == "parallel.cfg":
        flag, value = "use-cfg-parallel", value > 1
    elif key == "engine.offload":
        flag, value = OFFLOAD_FLAGS.get(value), True
    elif key == "engine.vae_tiling":
        flag = "enable-tiling"
    elif key.startswith("engine.args."):
        flag = key.removeprefix("engine.args.")
    else:
        flag = (DEGREE_FLAGS | FLAG_OF_KEY | {"model.path": "model"}).get(key)
    if flag is None:
        return None
    option = f"--{flag.replace('-', '_')}"
    if value is None or value is False:
        return f"leave out {option}"
    return option if value is True else f"{option} {value}"
