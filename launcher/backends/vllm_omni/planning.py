"""The command and the deploy file of a launch that passed."""

import json
from typing import Any

import yaml

from launcher.backends import vllm
from launcher.backends.shared.flags import render_flags
from launcher.backends.shared.placement import place_ranks, process_env
from launcher.backends.shared.routed import routed_plan
from launcher.backends.vllm.arguments import engine_flags, module_argv, served_name, server_port
from launcher.backends.vllm.planning import engine_env
from launcher.backends.vllm_omni.deploy import STRUCTURE
from launcher.backends.vllm_omni.miniature import WITHOUT_WEIGHTS, would_fetch_weights
from launcher.backends.vllm_omni.reading import FLAG_OF_OFFLOAD, flag_tables
from launcher.backends.vllm_omni.stages import (
    KEY_OF_FIELD,
    diffusion_ranks,
    replica_devices,
    settings_of,
)
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.plan import Plan, Process, Rank, Role, Server
from launcher.core.platforms import NPU

CLI_MODULE = "vllm_omni.entrypoints.cli.main"
DEPLOY_FILE = "deploy.yaml"
FLAG_OF_AXIS = {"ulysses": "ulysses-degree", "ring": "ring", "cfg": "cfg-parallel-size"}
RANK_ORDER = ("dp", "cfg", "pp", "ring", "ulysses", "tp")


def plan(launch: Launch) -> Plan:
    if launch.roles:
        return routed_plan(launch)
    flags, files, module = _flags(launch), {}, CLI_MODULE
    if would_fetch_weights(launch):
        module, files[WITHOUT_WEIGHTS.name] = WITHOUT_WEIGHTS.stem, WITHOUT_WEIGHTS.read_text("utf-8")
        flags.setdefault("served-model-name", served_name(launch))  # else it is the snapshot's path
    if launch.spec.stages:
        flags["deploy-config"], files[DEPLOY_FILE] = DEPLOY_FILE, deploy_text(launch)
    words = render_flags(dict(sorted(flags.items())), flag_tables(launch.versions.known))
    argv = module_argv(launch, module, "serve", str(launch.spec.model.path), "--omni", *words)
    ranks = _ranks(launch)
    server = Server(launch.spec.serve.host, server_port(launch), served_name(launch))
    return Plan((Role("server", (Process(0, argv, _env(launch, ranks)),), ranks, server),), files)


def _flags(launch: Launch) -> Args:
    spec, used = launch.spec, launch.parallel.used
    flags = {flag: used[axis] for axis, flag in FLAG_OF_AXIS.items() if axis in used}
    if spec.engine.offload in FLAG_OF_OFFLOAD:
        flags[FLAG_OF_OFFLOAD[spec.engine.offload]] = True
    if spec.engine.vae_tiling:
        flags["vae-use-tiling"] = True
    if launch.uses("vllm_omni>=0.14"):
        # The engine's own limits of 5 and 10 minutes would end a slow load before timeouts.start does.
        flags |= dict.fromkeys(("init-timeout", "stage-init-timeout"), int(spec.timeouts.start) or 1)
    flags |= engine_flags(launch)
    # These flags would hit every stage, so each stage's value is in the file.
    in_file = ("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size") if spec.stages else ()
    return {flag: value for flag, value in flags.items() if flag not in ("omni", *in_file)}


def deploy_text(launch: Launch) -> str:
    """A file that stands alone, with no base and no platform block that could override it."""
    deploy = {key: value for key, value in launch.spec.deploy.items() if key not in STRUCTURE}
    stages = [{"stage_id": stage.id} | _sorted(settings_of(stage)) for stage in launch.spec.stages.values()]
    text = yaml.safe_dump(_sorted(deploy) | {"stages": stages}, sort_keys=False, allow_unicode=True)
    names = ", ".join(f"{stage.id} {json.dumps(name)}" for name, stage in launch.spec.stages.items())
    return f"# Stages: {names}\n{text}"


def _sorted(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings, sort_keys=True))


def _device(launch: Launch, position: int) -> str:
    ids = launch.hardware.ids
    return ids[position] if position < len(ids) else str(position)


def _ranks(launch: Launch) -> tuple[Rank, ...]:
    if not launch.spec.stages:
        count, placed = diffusion_ranks(launch), place_ranks(launch, RANK_ORDER)
        unnamed = (Rank(rank, 0, _device(launch, rank), {}) for rank in range(count))
        return placed if len(placed) == count else tuple(unnamed)
    seats = [
        (name, position, {"dp": replica} if len(groups) > 1 else {}, index, stage.tp or 1)
        for name, stage in launch.spec.stages.items()
        for groups in [replica_devices(stage)]
        for replica, group in enumerate(groups)
        for index, position in enumerate(group)
    ]
    return tuple(
        Rank(rank, 0, _device(launch, position), place | ({"tp": index % tp} if tp > 1 else {}), name)
        for rank, (name, position, place, index, tp) in enumerate(seats)
    )


def _env(launch: Launch, ranks: tuple[Rank, ...]) -> dict[str, str]:
    env = engine_env(launch)
    if launch.args.keys() & {"stage-id", "ray-address"}:
        env.pop("VLLM_HOST_IP", None)  # other machines must reach this one
    if launch.platform is NPU:
        env["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"
    # A stage's devices are positions in this list, so it has no gaps.
    count = max(launch.devices_needed, len({rank.device for rank in ranks}))
    if variable := launch.platform.visible_variable:
        env[variable] = ",".join(_device(launch, position) for position in range(count))
    return process_env(launch, env)


def spell(key: str, value: Any) -> str | None:
    group, _, name = key.partition(".")
    if group == "stages":
        stage, _, field = name.partition(".")
        setting = KEY_OF_FIELD.get(field, field.removeprefix("args."))
        text = ",".join(map(str, value)) if field == "devices" and value else value
        return f"give the {stage} {setting}: {json.dumps(text)}"
    if key == "deploy.async_chunk":
        return "--async-chunk" if value else "--no-async-chunk"
    if key == "engine.vae_tiling":
        return "--vae-use-tiling" if value else "drop --vae-use-tiling"
    if key == "engine.offload":
        return f"--{FLAG_OF_OFFLOAD[value]}" if value in FLAG_OF_OFFLOAD else "drop the offload flag"
    if group == "parallel" and name in FLAG_OF_AXIS:
        return f"--{FLAG_OF_AXIS[name]} {value}"
    return vllm.BACKEND.spell(key, value)
