"""Repeat a run from its record, or do what is left of a sweep."""

from contextlib import suppress
from pathlib import Path

from launcher.core.errors import UsageError
from launcher.core.launch import Mode
from launcher.core.secrets import scrub
from launcher.facts.deep.worker import keeping_workers
from launcher.judge import judge
from launcher.judge.case import Policy
from launcher.runs.observer import Observer
from launcher.runs.records import (
    RUN_RECORD,
    SWEEP_RECORD,
    environment,
    lost_outputs,
    owning,
    parent_of,
    policy_of,
    read_run,
    read_sweep,
)
from launcher.runs.run import Record, Run, SweepResult, planned, planned_sweep
from launcher.runs.runner import start_run
from launcher.runs.services.detach import require_detachable, start_services
from launcher.runs.signals import StopRequest
from launcher.runs.sweep.conduct import conduct
from launcher.runs.sweep.folder import case_of, read_points


def repeat(
    folder: Path, mode: Mode, output: Path | None, stop: StopRequest, observer: Observer, detach: bool
) -> Run:
    if not (folder / RUN_RECORD).is_file():
        raise UsageError(f"{folder} has no {RUN_RECORD} or {SWEEP_RECORD}. `launch runs` lists the folders.")
    record = read_run(folder)
    if record.get("in_queue") and mode == "run":
        job = "Slurm job" if record["spec"]["scheduler"] == "slurm" else "job"
        raise UsageError(
            f"the {job} of {folder} is still queued or running. Let it end, or `launch stop` it."
        )
    policy = policy_of(record["policy"], mode)
    run = planned(judge(case_of(record), policy))
    _say_differences(record, run, observer)
    if detach:
        require_detachable(run)
    if mode != "run" or run.status == "refused":
        return run
    if detach:
        start_services([run], policy, output or parent_of(folder), stop, observer)
        return run
    return start_run(run, policy, output or parent_of(folder), stop, observer)


def finish(folder: Path, mode: Mode, stop: StopRequest, observer: Observer) -> SweepResult:
    sweep = read_sweep(folder)
    policy = policy_of(sweep["policy"], mode)
    with owning(folder):
        records = zip(read_points(folder, sweep), sweep["points"], strict=True)
        with keeping_workers():
            points = [_what_is_left(n, *both, policy, observer) for n, both in enumerate(records)]
        left = [point for point in points if isinstance(point, Run)]
        done = [point for point in points if not isinstance(point, Run) and point["status"] == "succeeded"]
        observer.say(f"{len(done)} of {len(points):,} point{'s' * (len(points) != 1)} are done")
        if done and left and "environment" in done[0]:
            with suppress(UsageError):
                _say_differences(done[0], planned(judge(case_of(done[0]), policy)), observer)
        if mode != "run":
            return planned_sweep(left, policy)
        return conduct(folder, points, policy, sweep["overrides"], stop, observer)


def _what_is_left(
    number: int, record: Record, listed: Record, policy: Policy, observer: Observer
) -> Run | Record:
    """A new Run if the point must be redone; its record if it is done, queued or no longer valid."""
    if record.get("in_queue"):
        observer.say(f"point {number} is left alone: its Slurm job is still queued or running")
        return record
    if record["status"] == "succeeded":
        if not (lost := lost_outputs(record)):
            return record
        observer.say(f"point {number} is not done: its output {lost[0]} is missing or empty")
    elif record.get("damaged"):
        observer.say(f"point {number} is not done: {record['error']}")
    try:
        return planned(judge(case_of(listed), policy))
    except UsageError as problem:
        return record | {"status": "failed", "error": scrub(str(problem))}


def _say_differences(record: Record, run: Run, observer: Observer) -> None:
    then, now = record["environment"], environment(run.judgement)
    changed = [name for name in then | now if then.get(name) != now.get(name)]
    for name in changed:
        observer.say(f"differs: {name} was {then.get(name, 'absent')}, and is now {now.get(name, 'absent')}")
    if not changed:
        observer.say("The environment is as it was.")
