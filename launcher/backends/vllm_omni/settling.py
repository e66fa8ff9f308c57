"""Fill in every stage as the engine would resolve it."""

from dataclasses import replace as replace_launch
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from launcher.backends.vllm.config_file import Remarks
from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.deploy_file import FILE_FLAGS, Deploy, is_id, load_deploy
from launcher.backends.vllm_omni.stages import (
    KEY_OF_FIELD,
    OTHER_DEGREES,
    degree,
    replica_devices,
    replica_ranks,
    settings_of,
    stage_of,
)
from launcher.command import Command
from launcher.config.edit import merged, with_value
from launcher.errors import UsageError, nearest
from launcher.launch import Launch
from launcher.recipes import recipe_for
from launcher.spec import Stage

DIFFUSION_FAMILIES = ("flux", "qwen-image", "sd3")
# Flags that end up in each stage's entry. Any other flag joins them when a stage sets another value.
STAGE_FLAGS = ("enforce_eager", "compilation_config")


def settle(launch: Launch) -> Launch:
    launch = _with_file(_with_family(launch))
    if any(flag in launch.args for flag in FILE_FLAGS) or ignores_stages(launch):
        return launch
    files = deploy.files_of(launch)
    settings = deploy.stage_settings(files, launch.platform)
    top = deploy.top_level(files, launch.platform)
    if not settings and not deploy.stage_names(launch):
        return launch
    if launch.platform == "npu" and not launch.runs("vllm_omni>=0.16.0rc1") and len(files) > 1:
        return launch.deciding(
            "the stages that this release bundles for NPU are not known, so none was checked"
        )
    return _with_stages(launch, settings, top)


def ignores_stages(launch: Launch) -> bool:
    """A plain diffusion model has no pipeline to apply a deploy file to."""
    named = launch.spec.deploy.keys() & {"pipeline", "stage_args"}
    return launch.spec.model.family in DIFFUSION_FAMILIES and not named


def _with_family(launch: Launch) -> Launch:
    """The engine goes by the model's files, whatever the folder is called."""
    spec, family = launch.spec, launch.model.family
    if not launch.written or spec.model.family != "other" or family in (None, "language", "other"):
        return launch
    spec = replace(spec, model=replace(spec.model, family=family))
    return replace_launch(launch, spec=spec, recipe=recipe_for(str(family)))


def _with_file(launch: Launch) -> Launch:
    """A config may name a deploy file of the user's own. A pasted command's was read with it."""
    flag = next((flag for flag in FILE_FLAGS if flag in launch.args), None)
    if flag is None or launch.written:
        return launch
    remarks = Remarks()
    file = load_deploy(str(launch.args[flag]), Command(()), remarks)
    if remarks.problems:
        raise UsageError(remarks.problems[0])
    if file is None or not remarks.complete:
        return launch.deciding(f"{launch.args[flag]} is passed on unread, so the stages were not checked")
    args = {name: value for name, value in launch.args.items() if name != flag}
    engine = replace(launch.spec.engine, args=args)
    return replace_launch(
        launch, spec=replace(launch.spec, engine=engine, deploy=merged(file, launch.spec.deploy))
    )


def _with_stages(launch: Launch, settings: dict[str, Deploy], top: Deploy) -> Launch:
    spec = launch.spec
    names = _names(launch, settings, top)
    own = _own_settings(launch, names)
    flags, folded = _global_settings(launch, own)
    pipeline_wide = {key: top[key] for key in OTHER_DEGREES if key in top}
    stages = {}
    for key, name in names.items():
        below = pipeline_wide | settings.get(key, {})
        layers = [flags, below] if deploy.is_legacy(launch) else [below, flags]
        if (
            key == "0"
            and not launch.written
            and (spec.parallel.tp > 1 or not spec.deploy.keys() & {*deploy.STRUCTURE})
        ):
            layers.append({KEY_OF_FIELD["tp"]: spec.parallel.tp})
        stages[name] = _stage(
            launch, int(key), [*layers, own.get(key, {})], {*below, *folded, *own.get(key, {})}
        )
    if not launch.written:
        stages = _placed(stages, {names[key] for key in own if "devices" in own[key]})
    first = stages.get(names.get("0", "")) if deploy.stage_names(launch) else None
    args = {flag: value for flag, value in launch.args.items() if flag.replace("-", "_") not in folded}
    if isinstance(given := args.get("stage-overrides"), dict):
        others = {key: value for key, value in given.items() if key not in names or key not in own}
        args = with_value(args, "stage-overrides", None) | ({"stage-overrides": others} if others else {})
    switch = {"async_chunk": args.pop("async-chunk")} if isinstance(args.get("async-chunk"), bool) else {}
    spec = replace(
        spec,
        stages={name: _with_defaults(launch, stage) for name, stage in stages.items()},
        deploy={"async_chunk": not deploy.is_legacy(launch)} | spec.deploy | top | switch,
        parallel=replace(spec.parallel, tp=(first and first.tp) or 1),
        engine=replace(spec.engine, args=args, memory_fraction=None, cudagraph_mode=None),
    )
    if "max_model_len" in folded:
        spec = replace(spec, engine=replace(spec.engine, max_model_len=None))
    return _announced(replace_launch(launch, spec=spec), launch.parallel.tp)


def _names(launch: Launch, settings: dict[str, Deploy], top: Deploy) -> dict[str, str]:
    """The stages that this command starts, by id."""
    known = deploy.stage_names(launch)
    if "stage_args" in launch.spec.deploy or not known:
        names = {key: str(stage.get("model_stage") or f"stage{key}") for key, stage in settings.items()}
        if len(set(names.values())) < len(names):
            names = {key: f"stage{key}" for key in names}
    else:
        alone = deploy.lacks_voice(launch) or "thinker_only" in str(top.get("pipeline"))
        names = {str(index): name for index, name in enumerate(known[:1] if alone else known)}
    only = str(launch.args.get("stage-id"))
    return {only: names[only]} if only in names else names


def _own_settings(launch: Launch, names: dict[str, str]) -> dict[str, Deploy]:
    """What beats everything else: --stage-overrides, and then the spec's stages."""
    given = launch.args.get("stage-overrides")
    pairs = given.items() if isinstance(given, dict) else ()
    own = {str(key): value for key, value in pairs if is_id(key) and isinstance(value, dict)}
    if "stage_args" in launch.spec.deploy:
        own = {}  # the older form takes no overrides
    id_of = {name: key for key, name in names.items()}
    for name, stage in launch.spec.stages.items():
        if name not in id_of:
            raise UsageError(f"{launch.recipe.title} starts no stage {name}. {nearest(name, id_of)}")
        if stage.id not in (0, int(id_of[name])):
            raise UsageError(f"stages.{name}.id cannot be {stage.id}: the pipeline fixes it at {id_of[name]}")
        own[id_of[name]] = merged(own.get(id_of[name], {}), settings_of(stage))
    return own


def _global_settings(launch: Launch, own: dict[str, Deploy]) -> tuple[Deploy, set[str]]:
    """The flags as a stage's settings, and those of them that move from the command into the file."""
    engine, parallel = launch.spec.engine, launch.parallel
    typed = launch.written and (parallel.tp > 1 or "tensor-parallel-size" in launch.written.flags)
    whole = Stage(
        0, None, parallel.tp if typed else None, engine.memory_fraction, engine.cudagraph_mode, engine.args
    )
    flags = settings_of(whole) | ({"max_model_len": engine.max_model_len} if engine.max_model_len else {})
    flags |= {key: n for key, n in zip(OTHER_DEGREES, (parallel.pp, parallel.dp), strict=True) if n > 1}
    if not launch.runs("vllm_omni>=0.16.0rc1"):
        return {}, set()  # flags did not reach the stages yet
    if launch.spec.rehearse:
        flags["load_format"] = "dummy"
    differing = {
        key for stage in own.values() for key, value in stage.items() if flags.get(key, value) != value
    }
    folded = {*STAGE_FLAGS, *OTHER_DEGREES, *KEY_OF_FIELD.values(), *differing}
    return flags, folded | ({"load_format"} if launch.spec.rehearse else set())


def _stage(launch: Launch, stage_id: int, layers: list[Deploy], kept: set[str]) -> Stage:
    settings: dict[str, Any] = {}
    for layer in layers:
        # A graph mode that was asked for ends an eagerness that came from below.
        if not launch.written and stage_of(stage_id, layer).cudagraph_mode and settings.get("enforce_eager"):
            settings["enforce_eager"] = False
        settings = merged(settings, layer)
    return stage_of(stage_id, {key: value for key, value in settings.items() if key in kept})


def _placed(stages: dict[str, Stage], pinned: set[str]) -> dict[str, Stage]:
    """Where a degree or a device was changed, the other stages make room. Those that shared still share."""
    wanted = {name: replica_ranks(stage) * degree(stage, "num_replicas") for name, stage in stages.items()}
    free = {name: stage for name, stage in stages.items() if name not in pinned and stage.devices}
    taken = {device for name in pinned for group in replica_devices(stages[name]) for device in group}
    if all(len(stage.devices or ()) == wanted[name] for name, stage in free.items()) and not pinned:
        return stages
    moved: dict[object, tuple[int, ...]] = {}
    for name, stage in free.items():
        group, size = (stage.devices, wanted[name]), min(wanted[name], 4096)
        if group not in moved:
            moved[group] = tuple(islice((device for device in count() if device not in taken), size))
            taken |= set(moved[group])
        stages = stages | {name: replace(stage, devices=moved[group])}
    return stages


def _with_defaults(launch: Launch, stage: Stage) -> Stage:
    """A stage that names no devices takes the first that are visible."""
    first = tuple(range(min(replica_ranks(stage), 4096))) if "devices" not in stage.args else None
    share = 0.92 if launch.runs("vllm>=0.20") else 0.9
    return replace(
        stage,
        devices=stage.devices or first,
        tp=stage.tp or 1,
        memory_fraction=stage.memory_fraction or share,
    )


def _announced(launch: Launch, asked_tp: int) -> Launch:
    if launch.written:
        return launch
    (name, first), *rest = launch.spec.stages.items()
    if asked_tp > 1 and rest and first.tp == asked_tp:
        launch = launch.deciding(f"tp {asked_tp} is the {name}'s; set another stage's with stages.NAME.tp")
    elif asked_tp > 1 and first.tp != asked_tp:
        launch = launch.deciding(f"stages.{name}.tp={first.tp} takes the place of tp {asked_tp}")
    if launch.spec.rehearse:
        launch = launch.deciding(
            "the rehearsal uses dummy weights at full size, so its text and sound are noise"
        )
    return launch
