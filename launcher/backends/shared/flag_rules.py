"""Flags that the engine's parser refuses, judged by the table of that release."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import wraps
from typing import Any

from msgspec.structs import replace

from launcher.backends.shared.flag_values import value_fault
from launcher.backends.shared.flags import (
    completions,
    option_of,
    options_of,
    parse_flags,
    render_flags,
    typed_value,
)
from launcher.config.aliases import KEY_OF_FLAG, long_name
from launcher.core.command import UNKNOWN, dashed
from launcher.core.findings import Changes, Report, error
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.core.releases import first_in, first_past
from launcher.core.secrets import is_secret
from launcher.core.tables import table as data_table
from launcher.facts.flags import Flag, FlagTable, flag_table
from launcher.rules.base import Check, Topic

SOURCE = "the argument parser of each release, in conf/tables/ENGINE/flags.json"
TITLES = {"vllm": "vLLM", "vllm_omni": "vLLM-Omni", "xfuser": "xfuser", "xdit": "xfuser"}
ASCEND_ADDS_CHOICES = ("quantization", "kv-cache-dtype", "device", "load-format")
MAX_REPORTED = 32

rule = Topic(
    topic="flags", kind="mirror", backends=("vllm", "vllm-omni", "xdit"), source=SOURCE, as_typed=True
)


@dataclass(frozen=True)
class Use:
    """One flag of a launch."""

    name: str  # under engine.args
    option: str  # as the engine will see it
    value: Any

    def dropped(self) -> Changes:
        return {f"engine.args.{self.name}": None}

    def moved(self, name: str, value: Any) -> list[Changes]:
        """No change is offered that would show a key."""
        secret = is_secret(name, value) or is_secret(self.name)
        return [] if secret else [self.dropped() | {f"engine.args.{name}": value}]


def tables_of(launch: Launch) -> list[FlagTable]:
    known, pasted = launch.versions.known, launch.pasted
    if launch.backend.name == "xdit":
        runner = pasted and (pasted.tool == "xdit" or re.search(r"xfuser[./]runner", pasted.script or ""))
        return [flag_table("xdit" if runner else "xfuser", known["xfuser"])]
    plugin = [flag_table("vllm_omni", known["vllm_omni"])] if launch.backend.name == "vllm-omni" else []
    return [flag_table("vllm", known["vllm"]), *plugin]


def release_of(launch: Launch, table: FlagTable) -> str:
    return f"{TITLES[table.engine]} {launch.versions.known[table.package]}"


def when(table: FlagTable, history: Sequence[str]) -> tuple[str, Changes]:
    """When something that this release lacks came or went, and the move to a release that has it."""
    if past := [versions for versions in history if first_in(versions) <= table.release]:
        return f"it was removed in {first_past(past[-1])}", {}
    first = first_in(history[0])
    return f"it comes with {first}", {f"versions.{table.package}": str(first)}


def as_sure_as_the_tables(launch: Launch, problem: Report, other_release_accepts: bool) -> Report:
    """An error stays one only where the table is that of the very parser that will read the command."""
    for table in tables_of(launch):
        package = table.package
        version = launch.versions.known[package]
        # A release candidate has no flag that the releases around it lack. A development build may.
        candidate = version.base_version == str(table.release) and not version.is_devrelease
        if not table.exact and (other_release_accepts or not candidate):
            doubt = f"{problem.message} (going by the flags of {TITLES[table.engine]} {table.release})"
            return replace(problem, severity="warning", message=doubt)
        if other_release_accepts and package in launch.versions.assumed:
            doubt = f"{problem.message} (that release is assumed: state yours with versions.{package})"
            return replace(problem, severity="warning", message=doubt)
        if table.engine == "xfuser" and launch.pasted:
            doubt = f"{problem.message} (unless the script has a parser of its own)"
            return replace(problem, severity="warning", message=doubt)
    return problem


def mending_all(check: Check) -> Check:
    """A fix must clear its rule, so where several flags are at fault each finding mends them all."""

    @wraps(check)
    def checked(launch: Launch) -> list[Report]:
        found = list(check(launch))
        if len(found) == 1:
            return found
        together = {
            key: value for one in found for changes in one.options[:1] for key, value in changes.items()
        }
        return [replace(one, options=(together,)) if one.options else one for one in found]

    return checked


@rule("flag-unknown")
@mending_all
def flag_unknown(launch: Launch) -> Iterator[Report]:
    """No release of the engine has this flag, or it is short for several. The parser stops at it.

    Underscores, short forms and unambiguous abbreviations are understood as the engine does. A script of
    your own on xfuser may add flags, so there it is a note, or a warning if it looks like a misspelling.
    """
    tables = tables_of(launch)
    options = options_of(tables)
    for use in _unrecognised(launch, tables):
        if any(table.history(use.option) for table in tables):
            continue
        head, dot, _ = use.option.partition(".")
        meant = completions(use.option, options)[:4] or _resembling(use, options)
        renamed = [change for one in meant for change in _respelt(use, one, options[one])]
        fix = f"Did you mean {' or '.join(meant)}?" if meant else "Remove it."
        message = f"{release_of(launch, tables[-1])} has no flag {use.option[:80]}"
        if dot and completions(head, options):
            message, fix = f"{message}: {head} takes no dotted pieces there", "Give its whole value."
        elsewhere = any(table.ever_abbreviates(dashed(head)) for table in tables)
        problem = as_sure_as_the_tables(launch, error(message, fix, *(renamed or [use.dropped()])), elsewhere)
        own_flag = launch.pasted and tables[0].engine == "xfuser" and not meant
        yield replace(problem, severity="note", fix="", options=()) if own_flag else problem


@rule("flag-removed")
@mending_all
def flag_removed(launch: Launch) -> Iterator[Report]:
    """The flag was in an earlier release of the engine. Model cards and old scripts often still show it."""
    for use, table, history in _of_other_releases(launch):
        reason, upgrade = when(table, [form.versions for form in history])
        if upgrade:
            continue
        value = typed_value(history[0], use.value) if isinstance(use.value, str) else use.value
        advice = data_table("vllm/flag_replacements").get(history[0].name, {})
        fix, changes = "Remove it, or use an earlier release.", [use.dropped()]
        if table.get(history[0].name):
            fix = f"Spell it --{history[0].name}."
            changes = use.moved(history[0].name, value)
        elif "to" in advice:
            flag, _, key = advice["to"].partition(".")
            fix = f"Its value now goes in --{flag}{f', under {key}' if key else ''}. {advice.get('also', '')}"
            changes = use.moved(advice["to"], value)
        elif advice:
            fix = f"Remove it: {advice['drop']}." if "drop" in advice else f"Use {advice['use']}."
            changes = changes if "drop" in advice else []
        message = f"{release_of(launch, table)} has no {use.option}: {reason}"
        yield as_sure_as_the_tables(launch, error(message, fix.strip(), *changes), True)


@rule("flag-too-new")
@mending_all
def flag_too_new(launch: Launch) -> Iterator[Report]:
    """The flag, or this spelling of it, came with a later release of the engine."""
    for use, table, history in _of_other_releases(launch):
        reason, upgrade = when(table, [form.versions for form in history])
        if upgrade:
            message = f"{release_of(launch, table)} has no {use.option}: {reason}"
            problem = error(message, "Upgrade the engine, or do without the flag.", upgrade, use.dropped())
            yield as_sure_as_the_tables(launch, problem, True)


@rule("flag-malformed")
@mending_all
def flag_malformed(launch: Launch) -> Iterator[Report]:
    """The flag's value is missing, or not of the form that this release takes.

    That covers numbers, closed lists of choices, a value given to a switch, JSON, and the keys of the JSON
    flags that refuse unknown ones. In a shell, JSON needs single quotes around it.
    """
    tables = tables_of(launch)
    options = options_of(tables)
    for use in _uses(launch):
        flag = options.get(dashed(use.option))
        if flag is None or UNKNOWN in str(use.value):
            continue
        value = parse_flags(render_flags({flag.name: use.value}, tables), tables)[1].get(flag.name, False)
        if launch.platform is NPU and flag.name in ASCEND_ADDS_CHOICES:
            flag = replace(flag, choices=())
        if fault := value_fault(flag, value):
            forms = [form for table in tables for form in table.history(flag.name)]
            owner = next(table for table in tables if table.get(flag.name))
            message = f"in {release_of(launch, owner)}, {use.option} {fault.what}"
            changes = [{f"engine.args.{use.name}{path}": new for path, new in fault.mended.items()}]
            elsewhere = any(not value_fault(form, value) for form in forms)
            yield as_sure_as_the_tables(launch, error(message, fault.fix, *filter(None, changes)), elsewhere)


def _uses(launch: Launch) -> list[Use]:
    """The flags that the engine will get, with those that have moved to a key of the spec."""
    typed = launch.pasted.flags if launch.pasted else {}
    spelling = {long_name(name): name for name in typed}
    values = dict(launch.args)
    for name, key in KEY_OF_FLAG.items():
        group, _, field = key.partition(".")
        value = getattr(getattr(launch.spec, group), field)
        planned = not launch.pasted and launch.backend.name == "vllm" and group == "engine"
        if (name in spelling or planned) and value and (value is True or value != 1):
            values.setdefault(name, value)
    uses = []
    for name, value in values.items():
        # A fix or an override replaces what was typed, spelling and all.
        given = typed.get(spelling.get(name, ""))
        as_typed = given == value or (isinstance(given, str) and isinstance(value, dict))
        if value is False and f"no-{name}" in spelling:
            uses.append(Use(name, option_of(spelling[f"no-{name}"]), True))
        else:
            uses.append(Use(name, option_of(spelling[name] if as_typed else name), value))
    return [use for use in uses if UNKNOWN not in use.option]


def _unrecognised(launch: Launch, tables: list[FlagTable]) -> list[Use]:
    options = options_of(tables)
    unknown = [
        use
        for use in _uses(launch)
        if len(completions(use.option, options)) != 1
        and not (use.value is False and f"--no-{use.name}" in options)
    ]
    return unknown[:MAX_REPORTED]


def _of_other_releases(launch: Launch) -> Iterator[tuple[Use, FlagTable, list[Flag]]]:
    tables = tables_of(launch)
    for use in _unrecognised(launch, tables):
        for table in [table for table in tables if table.history(use.option)][:1]:
            yield use, table, table.history(use.option)


def _resembling(use: Use, options: dict[str, Flag]) -> list[str]:
    """SGLang's --tp, a lost dash and capitals are as common as slips of the finger."""
    bare = use.option.lstrip("-").replace("_", "-").lower()[:80]
    exact = [option for option in (f"--{use.name}", f"--{bare}", f"-{bare}") if option in options]
    return exact[:1] or get_close_matches(f"--{bare}", options, n=1, cutoff=0.8)


def _respelt(use: Use, option: str, flag: Flag) -> list[Changes]:
    value = typed_value(flag, use.value) if isinstance(use.value, str) else use.value
    return use.moved(flag.name, option not in flag.negations and value)
