"""A pasted vLLM-Omni command, with its deploy file, as a config."""

from typing import Any

from msgspec.structs import replace
from packaging.version import Version

from launcher.backends.vllm.config_file import Remarks
from launcher.backends.vllm.reading import entry_point, read_with
from launcher.backends.vllm_omni.deploy import DEPLOY_FILES
from launcher.backends.vllm_omni.deploy_file import FILE_FLAGS, Deploy, load_deploy
from launcher.config.edit import merged
from launcher.core.backend import Args
from launcher.core.command import Command, Reading
from launcher.core.releases import within
from launcher.core.secrets import is_secret
from launcher.core.tables import table
from launcher.facts.flags import FlagTable, flag_table
from launcher.recipes import family_by_name

FLAG_OF_OFFLOAD = {"sequential": "enable-layerwise-offload", "model": "enable-cpu-offload"}
NO_OLDER_FORM = "vllm_omni>=0.28.0rc1"


def flag_tables(versions: dict[str, Version]) -> list[FlagTable]:
    return [flag_table("vllm", versions["vllm"]), flag_table("vllm_omni", versions["vllm_omni"])]


def recognises(command: Command) -> bool:
    """Without --omni, both `vllm` and `vllm-omni` are plain vLLM."""
    tool, words = entry_point(command.argv) or ("", [])
    return tool != "api_server" and "--omni" in words


def read(command: Command, versions: dict[str, Version]) -> Reading:
    plain, remarks = read_with(command, flag_tables(versions)), Remarks()
    args = {flag: value for flag, value in plain.config["engine"]["args"].items() if flag != "omni"}
    family = family_by_name(plain.config["model"]["path"] or "")
    offload = next((name for name, flag in FLAG_OF_OFFLOAD.items() if args.get(flag) is True), "none")
    args.pop(FLAG_OF_OFFLOAD.get(offload, ""), None)
    secrets: dict[str, str] = {}
    deploy = _deploy(args, family, command, versions["vllm_omni"], remarks)
    if "stage-overrides" in args:
        args["stage-overrides"] = _without_secrets(args["stage-overrides"], secrets)
    config = plain.config | {"engine": {"args": args, "offload": offload}}
    config = merged(
        config, {"model": {"family": family}, "deploy": _without_secrets(deploy, secrets), "env": secrets}
    )
    details = plain.details
    return Reading(
        config,
        replace(
            details,
            notes=(*details.notes, *remarks.notes),
            problems=(*details.problems, *remarks.problems),
            complete=details.complete and remarks.complete,
        ),
    )


def _deploy(args: Args, family: str, command: Command, release: Version, remarks: Remarks) -> Deploy:
    """The file that the command names, whose flag then leaves `args`, or else the bundled one."""
    flags = [flag for flag in FILE_FLAGS if isinstance(args.get(flag), str)]
    if len(flags) > 1:
        remarks.problems.append("--deploy-config and --stage-configs-path exclude each other")
    if not flags:
        bundled = table("vllm_omni/deploys").get(family)
        return {"base_config": bundled["file"]} if bundled else {}
    name = args[flags[0]]
    deploy = load_deploy(name, command, remarks)
    if deploy is None:
        return {}
    if "stage_args" in deploy and (within(NO_OLDER_FORM, release) or flags[0] == "deploy-config"):
        say = remarks.problems if within(NO_OLDER_FORM, release) else remarks.notes
        say.append(f"{name} is in the older `stage_args` form, which --{flags[0]} of {release} does not read")
        del deploy["stage_args"]
        deploy["stages"] = {}
    elif "stages" in deploy and "stage_args" not in deploy and not within(DEPLOY_FILES, release):
        remarks.problems.append(f"vllm-omni {release} reads only `stage_args`, and {name} has `stages`")
    del args[flags[0]]
    return deploy if deploy.keys() & {"base_config", "stages", "stage_args"} else deploy | {"stages": {}}


def _without_secrets(value: Any, secrets: dict[str, str], parent: str = "") -> Any:
    """Keys in a stage's `env` move to the server's, where they are hidden and each stage inherits them."""
    if not isinstance(value, dict):
        return value
    moved = {name: str(text) for name, text in value.items() if parent == "env" and is_secret(name, text)}
    secrets |= moved
    return {name: _without_secrets(one, secrets, name) for name, one in value.items() if name not in moved}
