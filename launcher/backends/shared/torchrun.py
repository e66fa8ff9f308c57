"""What the backends that start a worker script under torchrun have in common."""

import json
import re
from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import PurePath
from typing import TypedDict

from msgspec.structs import replace

from launcher.backends.shared.placement import head_address, place_ranks, process_env
from launcher.config.schema import Config
from launcher.core.backend import Args
from launcher.core.command import Command, PastedCommand, Reading
from launcher.core.errors import UsageError
from launcher.core.files import read_text
from launcher.core.launch import Launch
from launcher.core.plan import ADDRESS, Plan, Process, Role
from launcher.core.spec import Image, RunSpec
from launcher.core.tables import WORKERS
from launcher.facts.rows import ROWS_FILE, rows_text
from launcher.facts.rows.media import place_for_worker
from launcher.recipes.pictures import call_arguments, negative_prompt

JOB_FILE = "job.json"
JOB_AXES = ("dp", "tp", "ulysses", "ring", "cfg", "pipefusion")
MODEL_KEYS = ("pipeline", "transformer", "transformer_2")
LORA_KEYS = {"source": "lora", "scale": "lora_scale", "expert": "lora_expert"}
ENGINE_KEYS = (
    "dtype",
    "quantization",
    "offload",
    "vae_tiling",
    "cache",
    "cache_threshold",
    "compile",
    "args",
)
RENDEZVOUS_PORT = 29500
MINIATURE_HEADS = 24


class Request(TypedDict):
    output: str
    prompts: Sequence[str]
    rows: str | None
    done: Sequence[tuple[int, int]]
    negative_prompt: str | None
    height: int | None
    width: int | None
    steps: int | None
    seed: int
    guidance: float | None
    frames: int | None
    media: Sequence[str]
    count: int
    format: str | None
    fps: int | None


class Job(TypedDict):
    """JOB_FILE, as workers/job_file.py reads it."""

    family: str
    model: str | None
    platform: str
    dtype: str
    parallel: dict[str, int]
    pipeline: str | None
    transformer: str | None
    transformer_2: str | None
    loras: list[dict[str, object]]
    quantization: str | None
    offload: str
    vae_tiling: bool
    cache: str
    cache_threshold: float | None
    compile: bool
    rehearse: bool
    heads: int | None
    index: Config
    warmup: bool
    followed: bool
    serve: dict[str, object] | None
    args: Args
    requests: list[Request]


def request_of(spec: RunSpec, output: str = "outputs", done: Sequence[tuple[int, int]] = ()) -> Request:
    image, folder = spec.image, PurePath(output).parent
    return {
        "output": output,
        "prompts": spec.prompts,
        "rows": spec.prompt_file and str(folder / ROWS_FILE),
        "done": done,
        "negative_prompt": negative_prompt(spec),
        "height": image.height,
        "width": image.width,
        "steps": image.steps,
        "seed": image.seed,
        "guidance": image.guidance,
        "frames": image.frames,
        "media": [str(folder / place_for_worker(spec, path)) for path in spec.media],
        "count": image.count,
        "format": image.format,
        "fps": image.fps,
    }


def job_of(launch: Launch) -> Job:
    spec, platform = launch.spec, launch.platform
    lacks_usual = platform.has_devices and launch.hardware.device.lacks(platform.dtype)
    return {
        "family": spec.model.family,
        "model": spec.model.path,
        "platform": platform.name,
        "dtype": spec.engine.dtype or ("float16" if lacks_usual else platform.dtype),
        "parallel": {axis: getattr(spec.parallel, axis) for axis in JOB_AXES},
        "pipeline": spec.model.pipeline,
        "transformer": spec.model.transformer,
        "transformer_2": spec.model.transformer_2,
        "loras": [dict(zip(LORA_KEYS, lora, strict=True)) for lora in spec.model.loras],
        "quantization": spec.engine.quantization,
        "offload": spec.engine.offload,
        "vae_tiling": spec.engine.vae_tiling,
        "cache": spec.engine.cache,
        "cache_threshold": spec.engine.cache_threshold,
        "compile": spec.engine.compile,
        "rehearse": spec.rehearse,
        "heads": launch.diffusion.heads if launch.diffusion else MINIATURE_HEADS,
        "index": launch.model.index if spec.rehearse else {},
        "warmup": False,
        "followed": spec.is_followed,
        "serve": None,
        "args": call_arguments(spec),
        "requests": [request_of(spec)],
    }


def job_text(job: Job) -> str:
    return json.dumps(job, indent=1, ensure_ascii=False) + "\n"


def config_of(job: Job) -> Config:
    """The config that a job file stands for."""
    request, loras, serve = job["requests"][0], job.get("loras", ()), job.get("serve")
    model = {"family": job["family"], "path": job["model"], **_stated(job, MODEL_KEYS)}
    return {
        "model": model | {key: [one[field] for one in loras] for field, key in LORA_KEYS.items()},
        "platform": {"name": job["platform"]},
        "parallel": job["parallel"],
        "engine": _stated(job, ENGINE_KEYS),
        "rehearse": job["rehearse"],
        "prompts": request["prompts"],
        "prompt_file": request.get("rows"),
        "negative_prompt": request["negative_prompt"],
        "media": request.get("media", ()),
        "image": _stated(request, Image.__struct_fields__),
    } | ({"workload": "serve", "prompts": (), "serve": _stated(serve, ("queue",))} if serve else {})


def _stated(fields: Mapping[str, object], keys: Sequence[str]) -> Config:
    return {key: fields[key] for key in keys if key in fields}


def rendezvous(launch: Launch, node: int) -> list[str]:
    nodes, port = launch.spec.platform.nodes, launch.spec.cluster.port or RENDEZVOUS_PORT
    if nodes == 1:
        return ["--standalone", "--local-addr=127.0.0.1"]  # takes a free port, so runs never collide
    return [
        f"--nnodes={nodes}",
        f"--node-rank={node}",
        f"--master-addr={head_address(launch)}",
        f"--master-port={port}",
        f"--local-addr={ADDRESS}",
        f"--rdzv-conf=timeout={ceil(launch.spec.timeouts.start)}",  # else it waits 900 s for a late node
    ]


def worker_plan(launch: Launch, script: str) -> Plan:
    """One torchrun on each node. The process count always follows from the degrees."""
    start = (launch.python, "-m", "torch.distributed.run", f"--nproc-per-node={launch.ranks_per_node}")
    env = process_env(launch, {"PYTHONUNBUFFERED": "1"} | launch.platform.worker_env)
    processes = tuple(
        Process(node, (*start, *rendezvous(launch, node), str(WORKERS / script), JOB_FILE), env)
        for node in range(launch.spec.platform.nodes)
    )
    files = {JOB_FILE: job_text(job_of(launch))}
    if launch.spec.in_pod and launch.spec.prompt_file:  # anywhere else, they come from the run folder
        files[ROWS_FILE] = rows_text(launch.spec)
    return Plan((Role("worker", processes, place_ranks(launch)),), files)


def read_worker_command(command: Command) -> Reading:
    """Read back a command that `worker_plan` wrote."""
    name = command.argv[-1]
    try:
        config = config_of(json.loads(command.files.get(name) or read_text(command.folder / name)))
    except (ValueError, LookupError, TypeError) as problem:
        raise UsageError(f"{name} is not a worker's job file: {problem}") from None
    if rows := config["prompt_file"]:  # a run writes it, so a dry run's script has none
        config["prompt_file"] = str(command.folder / rows) if (command.folder / rows).is_file() else None
    line = " ".join(command.argv)
    processes, nodes = (
        int(found[1]) if (found := re.search(rf"--{flag}[= ](\d{{1,4}})\b", line)) else 1
        for flag in ("nproc[-_]per[-_]node", "nnodes")
    )
    config["platform"]["nodes"] = nodes
    if "serve" in config:
        config["serve"] |= dict(re.findall(r" --(host|port)=(\S+)", line))
    script = next(word for word in reversed(command.argv) if word.endswith(".py"))
    return Reading(config, PastedCommand("torchrun", script=script, processes=processes, nodes=nodes))


def with_requests(
    plan: Plan, requests: Sequence[tuple[RunSpec, str, Sequence[tuple[int, int]]]], warm_up: bool
) -> Plan:
    job = json.loads(plan.files[JOB_FILE]) | {
        "warmup": warm_up,
        "requests": [request_of(*one) for one in requests],
    }
    return replace(plan, files=plan.files | {JOB_FILE: job_text(job)})
