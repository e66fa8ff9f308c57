"""The spellings of one setting: a flag of its own, a field of a JSON flag, or an abbreviation."""

from dataclasses import replace
from typing import Any

from launcher.backends.shared.flags import completions, option_of
from launcher.config.aliases import VARIABLE_OF_FLAG, with_changes
from launcher.config.edit import value_at, with_value
from launcher.config.schema import to_config, to_spec
from launcher.core.backend import Args
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.facts.flags import FlagTable, flag_table

PREFIX = "engine.args."
SPECULATIVE = "speculative-config"
# From create_engine_config and its helpers, in vllm/engine/arg_utils.py.
FIELD_OF_FLAG = {
    "spec-method": f"{SPECULATIVE}.method",
    "spec-model": f"{SPECULATIVE}.model",
    "spec-tokens": f"{SPECULATIVE}.num_speculative_tokens",
    "attention-backend": "attention-config.backend",
    "moe-backend": "kernel-config.moe_backend",
    "linear-backend": "kernel-config.linear_backend",
    "enable-flashinfer-autotune": "kernel-config.enable_flashinfer_autotune",
    "cudagraph-capture-sizes": "compilation-config.cudagraph_capture_sizes",
    "max-cudagraph-capture-size": "compilation-config.max_cudagraph_capture_size",
    "reasoning-parser": "structured-outputs-config.reasoning_parser",
    "reasoning-parser-plugin": "structured-outputs-config.reasoning_parser_plugin",
    "guided-decoding-backend": "structured-outputs-config.backend",
    "guided-decoding-disable-any-whitespace": "structured-outputs-config.disable_any_whitespace",
    "enable-return-routed-experts": "aux-output-config.enable_return_routed_experts",
    "num-redundant-experts": "eplb-config.num_redundant_experts",
}
FLAG_OF_FIELD = {field: flag for flag, field in FIELD_OF_FLAG.items()}
LOOKUP_NAMES = ("ngram", "[ngram]")


def with_long_names(launch: Launch) -> Launch:
    """A config may abbreviate a flag, or hold a dotted one, just as a command may."""
    table = flag_table("vllm", launch.versions.known["vllm"])
    renamed = {name: long for name in launch.args if (long := _long_name(name, table))}
    if not renamed:
        return launch
    kept = {name: value for name, value in launch.args.items() if name not in renamed}
    config = to_config(launch.spec)
    config["engine"] = config["engine"] | {"args": kept}
    changes = {PREFIX + long: launch.args[name] for name, long in renamed.items()}
    return replace(launch, spec=to_spec(with_changes(config, changes)))


def _long_name(name: str, table: FlagTable) -> str | None:
    head, dot, field = name.partition(".")
    meant = completions(option_of(head), table.options) if dot or not table.get(name) else []
    if len(meant) != 1 or (flag := table.options[meant[0]]).name in VARIABLE_OF_FLAG:
        return None
    if dot:
        takes_pieces = flag.kind.startswith("json") and table.within("vllm>=0.9") and "+" not in field
        return f"{flag.name}.{field.replace('-', '_')}" if takes_pieces else None
    return f"no-{flag.name}" if meant[0] in flag.negations else flag.name


def in_every_spelling(args: Args) -> Args:
    """The flags, with each setting under both of its names. To read, never to run: vLLM refuses both."""
    settings = args | {SPECULATIVE: _underscored(args)} if _underscored(args) else args
    for flag, field in FIELD_OF_FLAG.items():
        if args.get(flag) not in (None, "auto", "None"):
            settings = with_value(settings, field, args[flag])
        elif (value := value_at(settings, field)) is not None:
            settings = settings | {flag: value}
    if (settings.get("spec-method") or settings.get("spec-model")) in LOOKUP_NAMES:
        settings = with_value(settings, FIELD_OF_FLAG["spec-method"], "ngram") | {"spec-method": "ngram"}
    return settings


def given_twice(args: Args, *flags: str) -> list[str]:
    fields = args | {SPECULATIVE: _underscored(args)}
    return [flag for flag in flags if flag in args and value_at(fields, FIELD_OF_FLAG[flag]) is not None]


def as_spelt(changes: Changes, args: Args) -> Changes:
    """A rule's changes, in the spelling that the launch uses."""
    return {
        PREFIX + name if key.startswith(PREFIX) else key: value
        for key, value in changes.items()
        for name in _names(key.removeprefix(PREFIX), value, args)
    }


def _names(name: str, value: Any, args: Args) -> list[str]:
    if FLAG_OF_FIELD.get(name) in args:
        return [FLAG_OF_FIELD[name]]
    if name in FIELD_OF_FLAG and name not in args and value_at(args, FIELD_OF_FLAG[name]) is not None:
        return [FIELD_OF_FLAG[name]]
    if name == SPECULATIVE and value is None:
        return [flag for flag in args if flag == name or FIELD_OF_FLAG.get(flag, "").startswith(name)]
    group, _, field = name.partition(".")
    if group == SPECULATIVE and value_at(args, dashed := f"{group}.{field.replace('_', '-')}") is not None:
        return [dashed]
    return [name]


def _underscored(args: Args) -> Args:
    """This one JSON flag takes dashes in its keys too."""
    given = args.get(SPECULATIVE)
    return {str(key).replace("-", "_"): given[key] for key in given} if isinstance(given, dict) else {}
