"""Check and run launches from Python. Nothing here prints or exits. docs/api.md is the guide."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from launcher.backends import register as register_backend
from launcher.config.compose import Point, expand
from launcher.config.overrides import with_model_config
from launcher.config.prompts import gather_prompts
from launcher.config.schema import Config
from launcher.core.backend import Backend
from launcher.core.call import one_call
from launcher.core.errors import RunError, UsageError, nearest
from launcher.core.findings import Finding
from launcher.core.launch import Mode
from launcher.judge import Policy, case_for, judge, judge_all, judge_layouts
from launcher.judge.catalogue import all_rules
from launcher.runs.observer import Observer
from launcher.runs.run import Estimate, Run, SweepResult, planned, planned_sweep
from launcher.runs.signals import StopRequest

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from launcher.pasted.script import Script

__all__ = [
    "Backend",
    "Finding",
    "Observer",
    "Run",
    "RunError",
    "StopRequest",
    "SweepResult",
    "UsageError",
    "check",
    "layouts",
    "logs",
    "plan",
    "ps",
    "register_backend",
    "rerun",
    "run",
    "stop",
    "sweep",
]
Place = str | Path


class Options(TypedDict, total=False):
    """As the command line's options of the same names."""

    ignore: Sequence[str]
    strict: bool
    deep: bool
    config_dirs: Sequence[Place]
    model_config: Place | None


class RunOptions(Options, total=False):
    prompts: Sequence[str]
    prompt_file: Place | None
    media: Sequence[Place]
    negative_prompt: str | None
    rehearse: bool


@one_call()
def plan(*overrides: str, detach: bool = False, **options: Unpack[RunOptions]) -> Run:
    """Judge a launch and plan it, as --dry-run does."""
    (only,), _ = _planned(overrides, "dry-run", False, options, detach)
    return only


@one_call()
def check(
    command: str | Sequence[str] | Path | Script, *overrides: str, **options: Unpack[Options]
) -> list[Run]:
    """Judge each launch of a script's text, a command's words or a script's file. None is executed."""
    from launcher.pasted import case_of, launches_in
    from launcher.pasted.script import script_from

    policy, script = _policy("check", options, Options), script_from(command)
    (point,) = _points(overrides, options)
    launches = launches_in(script.commands, point, script.name)
    runs = [planned(one) for one in judge_all((case_of(one, launches) for one in launches), policy)]
    return [
        replace(run, source=script.place_of(one.command)) for run, one in zip(runs, launches, strict=True)
    ]


@one_call()
def layouts(*overrides: str, **options: Unpack[Options]) -> list[Run]:
    """The layouts that pass, best first. Where none does, one refused run that says why."""
    policy, (point,) = _policy("dry-run", options, Options), _points(overrides, options)
    case = case_for(replace(point, choices=point.choices | {"parallel": "auto"}), {})
    return [
        replace(planned(one.judgement), estimate=Estimate(one.latency, one.throughput), reason=one.reason)
        for one in judge_layouts(case, policy)
    ] or [planned(judge(case, policy))]


@one_call()
def run(
    *overrides: str,
    output: Place = "runs",
    stop: StopRequest | None = None,
    observer: Observer | None = None,
    detach: bool = False,
    **options: Unpack[RunOptions],
) -> Run:
    """Judge a launch and, unless it is refused, run it to its end. A server ends when `stop` is set.

    With `detach`, return once the server is ready, and leave it up.
    """
    (only,), policy = _planned(overrides, "run", False, options, detach)
    if only.status == "refused":
        return only
    if detach:
        from launcher.runs.services.detach import start_services

        start_services([only], policy, Path(output), stop or StopRequest(), observer or Observer())
        return only
    from launcher.runs.runner import start_run

    return start_run(only, policy, Path(output), stop or StopRequest(), observer or Observer())


@one_call()
def sweep(
    *overrides: str,
    dry_run: bool = False,
    output: Place = "runs",
    stop: StopRequest | None = None,
    observer: Observer | None = None,
    detach: bool = False,
    **options: Unpack[RunOptions],
) -> SweepResult:
    """As `run`, for overrides with several values, such as "parallel=usp2,ring2".

    With `detach`, they are servers that stay up side by side. If any is refused, none starts.
    """
    runs, policy = _planned(overrides, "dry-run" if dry_run else "run", True, options, detach)
    if detach:
        from launcher.runs.services.detach import start_services

        if not dry_run and all(one.status == "planned" for one in runs):
            start_services(runs, policy, Path(output), stop or StopRequest(), observer or Observer())
        return replace(planned_sweep(runs, policy), together=True)
    if dry_run or all(one.status == "refused" for one in runs):
        return planned_sweep(runs, policy)
    from launcher.runs.sweep.conduct import start_sweep

    words = with_model_config(overrides, options.get("model_config"))
    return start_sweep(runs, policy, words, Path(output), stop or StopRequest(), observer or Observer())


@one_call()
def rerun(
    folder: Place,
    *,
    dry_run: bool = False,
    output: Place | None = None,
    stop: StopRequest | None = None,
    observer: Observer | None = None,
    detach: bool = False,
) -> Run | SweepResult:
    """Do what is left of a batch or a sweep in its own folder, or repeat a run in a new one."""
    from launcher.runs.records import SWEEP_RECORD
    from launcher.runs.rerun import finish, repeat

    place, stop, observer = Path(folder).resolve(), stop or StopRequest(), observer or Observer()
    mode: Mode = "dry-run" if dry_run else "run"
    if (place / SWEEP_RECORD).is_file():
        if detach:
            raise UsageError("--detach is for a server that stays up, and this is a sweep's folder")
        return finish(place, mode, stop, observer)
    return repeat(place, mode, Path(output) if output else None, stop, observer, detach)


@one_call()
def ps() -> list[dict[str, Any]]:
    """The records of this user's runs that are up, oldest first, each with its `name` and `state`."""
    from launcher.runs.services.control import live_runs

    return live_runs()


@one_call()
def logs(run: Place, *, follow: bool = False, output: Place = "runs") -> Iterator[bytes]:
    """The log of a run, given by name or folder, in pieces. With `follow`, until the run ends."""
    from launcher.runs.services.control import find
    from launcher.runs.services.logs import log_of

    return log_of(find(str(run), Path(output)), follow)


@one_call()
def stop(run: Place, *, output: Place = "runs") -> bool:
    """Stop a run, given by name or folder, and wait for that. False if it had already ended."""
    from launcher.runs.services.control import find, stop_run

    return stop_run(find(str(run), Path(output)))


def _planned(
    overrides: Sequence[str], mode: Mode, several: bool, options: RunOptions, detach: bool
) -> tuple[list[Run], Policy]:
    policy, file = _policy(mode, options, RunOptions), options.get("prompt_file")
    request: Config = {"rehearse": True} if options.get("rehearse") else {}
    request |= gather_prompts(list(options.get("prompts") or ()), Path(file) if file else None)
    if media := options.get("media"):
        request["media"] = tuple(map(str, media))
    if (negative := options.get("negative_prompt")) is not None:
        request["negative_prompt"] = negative
    cases = (case_for(point, request) for point in _points(overrides, options, several))
    if not detach:
        return [planned(one) for one in judge_all(cases, policy)], policy
    from launcher.runs.services.detach import planned_services

    return planned_services(cases, policy, several), policy


def _points(overrides: Sequence[str], options: Options, several: bool = False) -> Iterator[Point]:
    if not all(isinstance(word, str) for word in overrides):
        raise UsageError("each override is a string of its own. To pass a list of them, write *overrides")
    words = with_model_config(overrides, options.get("model_config"))
    return expand(words, list(map(Path, options.get("config_dirs") or ())), several)


def _policy(mode: Mode, options: Options, allowed: type) -> Policy:
    """Also checks the options themselves, since a notebook has no type checker."""
    for name, value in options.items():
        if name not in allowed.__annotations__:
            raise UsageError(f"there is no option {name}. {nearest(name, allowed.__annotations__)}")
        if name in ("ignore", "config_dirs", "prompts", "media") and isinstance(value, str | Path):
            raise UsageError(f"{name} takes a list, even for one value")
    codes = tuple(code.lower() for code in options.get("ignore") or ())
    for code in codes:
        if code not in all_rules():
            raise UsageError(f"no rule has the code {code}. {nearest(code, all_rules())}")
    return Policy(mode, codes, options.get("strict", False), options.get("deep", False))
