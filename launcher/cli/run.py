"""`launch OVERRIDES`: compose, check, run."""

from pathlib import Path
from typing import Annotated

import typer

from launcher import api
from launcher.cli.options import ConfigDir, Deep, Detach, Ignore, Json, ModelConfig, Output, Overrides, Strict
from launcher.cli.results import report
from launcher.cli.show.console import out
from launcher.cli.show.progress import Terminal
from launcher.cli.verbs import VERBS
from launcher.core.errors import UsageError, nearest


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
    detach: Detach = False,
    prompt: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A prompt. Repeatable.")] = None,
    prompt_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Prompts, one a line, or rows of CSV or JSONL.")
    ] = None,
    media: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An input picture, sound or video. Repeatable.")
    ] = None,
    negative_prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to steer away from.")
    ] = None,
    deep: Deep = False,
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
      launch model=smollm2 serve.name=chat --detach
      launch -m model=flux parallel=usp2,ring2 --prompt "a red fox"
    """
    words = overrides or []
    if words and words[0].isalpha() and (hint := nearest(words[0], VERBS)).startswith("Did"):
        raise UsageError(f"{words[0]} is no command, or is not the first word. {hint}")
    options = api.RunOptions(
        ignore=ignore or (),
        strict=strict,
        deep=deep,
        config_dirs=config_dir or (),
        model_config=model_config,
        prompts=prompt or (),
        prompt_file=prompt_file,
        media=media or (),
        negative_prompt=negative_prompt,
        rehearse=rehearse,
    )
    with Terminal() as terminal:
        result: api.Run | api.SweepResult
        if multirun:
            result = api.sweep(
                *words,
                dry_run=dry_run,
                output=output,
                stop=terminal.stop,
                observer=terminal,
                detach=detach,
                **options,
            )
        elif dry_run:
            result = api.plan(*words, detach=detach, **options)
        else:
            result = api.run(
                *words, output=output, stop=terminal.stop, observer=terminal, detach=detach, **options
            )
    raise typer.Exit(report(result, terminal.stop, as_json))
