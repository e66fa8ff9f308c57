"""Fill in every stage as the engine would resolve it."""

from dataclasses import replace as replace_launch
from typing import Any

from msgspec.structs import replace

from launcher.backends.vllm.config_file import Remarks
from launcher.backends.vllm.miniature import unattended
from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.deploy_file import FILE_FLAGS, Deploy, is_id, load_deploy
from launcher.backends.vllm_omni.sharing import fitted
from launcher.backends.vllm_omni.stages import (
    KEY_OF_FIELD,
    MAX_DEVICES,
    OTHER_DEGREES,
    placed,
    replica_ranks,
    settings_of,
    stage_of,
)
from launcher.config.edit import merged, with_value
from launcher.core.command import Command
from launcher.core.errors import UsageError, nearest
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.core.spec import Engine, Stage
from launcher.recipes import recipe_for

# Flags that end up in each stage's entry. Any other flag joins them when a stage sets another value.
STAGE_FLAGS = ("enforce_eager", "compilation_config")


def settle(launch: Launch) -> Launch:
    launch = _with_file(_with_family(launch))
    if any(flag in launch.args for flag in FILE_FLAGS) or ignores_stages(launch):
        return launch
    files = deploy.files_of(launch)
    settings = deploy.stage_settings(files, launch.platform.name)
    top = deploy.top_level(files, launch.platform.name)
    if not settings and not deploy.stage_names(launch):
        return launch
    if launch.platform is NPU and not launch.uses("vllm_omni>=0.16.0rc1") and len(files) > 1:
        return launch.deciding(
            "the stages that this release bundles for NPU are not known, so none was checked"
        )
    return _with_stages(launch, settings, top)


def ignores_stages(launch: Launch) -> bool:
    """A plain diffusion model has no pipeline to apply a deploy file to."""
    named = launch.spec.deploy.keys() & {"pipeline", "stage_args"}
    return launch.recipe.omni is not None and not named


def _with_family(launch: Launch) -> Launch:
    """The engine goes by the model's files, whatever the folder is called."""
    spec, family = launch.spec, launch.model.family
    if not launch.pasted or spec.model.family != "other" or family in (None, "language", "other"):
        return launch
    spec = replace(spec, model=replace(spec.model, family=family))
    return replace_launch(launch, spec=spec, recipe=recipe_for(str(family)))


def _with_file(launch: Launch) -> Launch:
    """A config may name a deploy file of the user's own. A pasted command's was read with it."""
    flag = next((flag for flag in FILE_FLAGS if flag in launch.args), None)
    if flag is None or launch.pasted:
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
    spec, names = launch.spec, _names(launch, settings, top)
    own = _own_settings(launch, names)
    flags, folded = _global_settings(launch, own)
    # Only the bundled layout is ours to change. A pasted command or a user's file means what it says.
    adaptable = not launch.pasted and not spec.deploy.keys() & {*deploy.STRUCTURE}
    sets_tp = adaptable or (not launch.pasted and spec.parallel.tp > 1)
    stages = {}
    for key, name in names.items():
        file = {axis: top[axis] for axis in OTHER_DEGREES if axis in top} | settings.get(key, {})
        layers = [flags, file] if deploy.is_legacy(launch) else [file, flags]
        layers += [{KEY_OF_FIELD["tp"]: spec.parallel.tp}] if key == "0" and sets_tp else []
        layers.append(own.get(key, {}))
        stages[name] = _stage(launch, int(key), layers, {*file, *folded, *layers[-1]})
    pinned = {names[key] for key in names if "devices" in own.get(key, {})}
    sized = {names[key] for key in names if KEY_OF_FIELD["memory_fraction"] in flags | own.get(key, {})}
    if adaptable:
        stages = placed(stages, pinned)
    first = stages.get(names.get("0", "")) if deploy.stage_names(launch) else None
    switch = launch.args.get("async-chunk")
    top |= {"async_chunk": switch} if isinstance(switch, bool) else {}
    spec = replace(
        spec,
        stages={name: _with_defaults(launch, stage) for name, stage in stages.items()},
        deploy={"async_chunk": not deploy.is_legacy(launch)} | spec.deploy | top,
        parallel=replace(spec.parallel, tp=(first and first.tp) or 1),
        engine=_without(spec.engine, folded, own.keys() & names.keys()),
    )
    settled = replace_launch(launch, spec=spec)
    return _announced(fitted(settled, pinned, sized) if adaptable else settled, launch.parallel.tp)


def _without(engine: Engine, folded: set[str], overridden: set[str]) -> Engine:
    """What stays on the command line, once the stages and the file hold the rest."""
    args = {flag: value for flag, value in engine.args.items() if flag.replace("-", "_") not in folded}
    if isinstance(args.get("async-chunk"), bool):
        del args["async-chunk"]
    if isinstance(given := args.get("stage-overrides"), dict):
        others = {key: value for key, value in given.items() if key not in overridden}
        args = with_value(args, "stage-overrides", None) | ({"stage-overrides": others} if others else {})
    length = None if "max_model_len" in folded else engine.max_model_len
    return replace(engine, args=args, memory_fraction=None, cudagraph_mode=None, max_model_len=length)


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
    typed = launch.pasted and (parallel.tp > 1 or "tensor-parallel-size" in launch.pasted.flags)
    whole = Stage(
        0, None, parallel.tp if typed else None, engine.memory_fraction, engine.cudagraph_mode, engine.args
    )
    flags = settings_of(whole) | ({"max_model_len": engine.max_model_len} if engine.max_model_len else {})
    flags |= {key: n for key, n in zip(OTHER_DEGREES, (parallel.pp, parallel.dp), strict=True) if n > 1}
    if not launch.uses("vllm_omni>=0.16.0rc1"):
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
        if not launch.pasted and stage_of(stage_id, layer).cudagraph_mode and settings.get("enforce_eager"):
            settings["enforce_eager"] = False
        settings = merged(settings, layer)
    return stage_of(stage_id, {key: value for key, value in settings.items() if key in kept})


def _with_defaults(launch: Launch, stage: Stage) -> Stage:
    """A stage that names no devices takes the first that are visible."""
    first = tuple(range(min(replica_ranks(stage), MAX_DEVICES))) if "devices" not in stage.args else None
    share = 0.92 if launch.uses("vllm>=0.20") else 0.9
    return replace(
        stage,
        devices=stage.devices or first,
        tp=stage.tp or 1,
        memory_fraction=stage.memory_fraction or share,
    )


def _announced(launch: Launch, asked_tp: int) -> Launch:
    if launch.pasted:
        return launch
    (name, first), *rest = launch.spec.stages.items()
    if asked_tp > 1 and rest and first.tp == asked_tp:
        launch = launch.deciding(f"tp {asked_tp} is the {name}'s; set another stage's with stages.NAME.tp")
    elif asked_tp > 1 and first.tp != asked_tp:
        launch = launch.deciding(f"stages.{name}.tp={first.tp} takes the place of tp {asked_tp}")
    if launch.spec.rehearse:
        launch = launch.deciding(
            "the rehearsal uses dummy weights at full size, so its text and sound are noise"
            + unattended(launch)
        )
    return launch
