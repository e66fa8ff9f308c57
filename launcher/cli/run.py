"""`launch OVERRIDES`: compose, check, run."""

from pathlib import Path
from typing import Annotated, Any

import typer

from launcher.cli import VERBS
from launcher.cli.options import (
    ConfigDir,
    Ignore,
    Json,
    ModelConfig,
    Output,
    Overrides,
    Strict,
    exit_status,
    policy_from,
    with_model_config,
)
from launcher.config.compose import expand
from launcher.config.prompts import gather_prompts
from launcher.errors import UsageError, nearest
from launcher.execution.run import Run, planned
from launcher.judge import case_for, judge
from launcher.show.console import out, print_json
from launcher.show.plan import show_dry_run


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"launch {version('launch')}")
        raise typer.Exit


def command(
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and show the plan; start nothing.")
    ] = False,
    multirun: Annotated[
        bool, typer.Option("-m", "--multirun", help="Sweep, as in parallel=usp2,ring2.")
    ] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Run the layout on a miniature model.")
    ] = False,
    prompt: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A prompt. Repeatable.")] = None,
    prompt_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Prompts, one a line.")] = None,
    negative_prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to steer away from.")
    ] = None,
    as_json: Json = False,
    ignore: Ignore = None,
    strict: Strict = False,
    config_dir: ConfigDir = None,
    model_config: ModelConfig = None,
    output: Output = Path("runs"),
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Check an inference launch, then run it.

    \b
      launch model=flux platform=npu parallel=usp4 --dry-run
      launch -m model=flux parallel=usp2,ring2 --prompt "a red fox"
    """
    words = with_model_config(overrides, model_config)
    if words and words[0].isalpha() and (hint := nearest(words[0], VERBS)).startswith("Did"):
        raise UsageError(f"{words[0]} is no command, or is not the first word. {hint}")
    policy = policy_from("dry-run" if dry_run else "run", ignore, strict)
    request: dict[str, Any] = {"rehearse": True} if rehearse else {}
    if prompts := gather_prompts(prompt or [], prompt_file):
        request["prompts"] = prompts
    if negative_prompt is not None:
        request["negative_prompt"] = negative_prompt
    runs = [
        planned(judge(case_for(point, request), policy))
        for point in expand(words, config_dir or (), multirun)
    ]
    if dry_run or all(run.status == "refused" for run in runs):
        raise typer.Exit(report_plans(runs, multirun, as_json, strict))
    from launcher.cli.execute import execute_one, execute_sweep

    if multirun:
        raise typer.Exit(execute_sweep(runs, policy, words, output, as_json))
    raise typer.Exit(execute_one(runs[0], policy, output, as_json))


def report_plans(runs: list[Run], multirun: bool, as_json: bool, strict: bool) -> int:
    entries = [run.entry() for run in runs]
    if as_json:
        print_json({"runs": entries})
    elif multirun:
        from launcher.show.sweep import show_reasons, show_table

        show_reasons(out, dict(enumerate(runs)))
        show_table(out, entries)
    else:
        show_dry_run(out, runs[0])
    return exit_status(entries, strict)
