"""The part of `launch` and `launch rerun` that really starts things."""

from pathlib import Path

from launcher.cli.options import exit_status
from launcher.config.overrides import without_secrets
from launcher.errors import UsageError
from launcher.execution.records import Record, new_folder, owning
from launcher.execution.run import Run
from launcher.execution.runner import Runner
from launcher.execution.signals import StopRequest
from launcher.judge import Policy
from launcher.show.console import err, out, print_json
from launcher.show.outcome import show_outcome
from launcher.show.plan import show_judgement
from launcher.show.progress import Task, live_progress


def execute_one(run: Run, policy: Policy, output: Path, as_json: bool) -> int:
    show_judgement(err, run.judgement)
    stop = StopRequest().on_signals()
    run.folder = new_folder(output, run.spec.model.name)
    err.print(f"run folder: {run.folder}", style="dim")
    with owning(run.folder), live_progress() as bars:
        Runner([run], policy, stop, Task(bars, run.spec.model.name, lambda _: None)).execute()
    entry = run.entry()
    show_outcome(err if as_json or run.status == "failed" else out, entry)
    if as_json:
        print_json({"runs": [entry]})
    return stop.exit_status if run.status == "interrupted" else exit_status([entry], policy.strict)


def execute_sweep(runs: list[Run], policy: Policy, words: list[str], output: Path, as_json: bool) -> int:
    from launcher.sweep.folder import write_sweep

    followed = [
        run for run in runs if run.plan and run.spec.scheduler != "kubernetes" and not run.spec.slurm.detach
    ]
    if len(followed) > 1 and any(run.spec.workload == "serve" for run in followed):
        raise UsageError(
            "a server never ends, so a sweep could not go on. Add workload=bench, or a --prompt."
        )
    folder, overrides = new_folder(output, "sweep"), [without_secrets(word) for word in words]
    with owning(folder):
        write_sweep(folder, runs, policy, overrides)
        return finish_sweep(folder, list(runs), policy, overrides, as_json)


def finish_sweep(
    folder: Path, points: list[Run | Record], policy: Policy, overrides: list[str], as_json: bool
) -> int:
    from launcher.show.sweep import show_reasons, show_table
    from launcher.sweep.conduct import conduct
    from launcher.sweep.report import REPORT_FILES

    stop = StopRequest().on_signals()
    show_reasons(err, {n: point for n, point in enumerate(points) if isinstance(point, Run)})
    err.print(f"sweep folder: {folder}", style="dim")
    entries = conduct(folder, points, policy, overrides, stop)
    console = err if as_json else out
    show_table(console, entries)
    for path in filter(Path.is_file, (folder / name for name in REPORT_FILES)):
        console.print(str(path))
    if stop.is_set():
        console.print(f"To finish it: launch rerun {folder}")
    if as_json:
        print_json({"dir": str(folder), "runs": entries})
    return stop.exit_status if stop.is_set() else exit_status(entries, policy.strict)
