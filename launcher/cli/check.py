"""`launch check`: judge a command that the user already has."""

import sys
from pathlib import Path

import typer

from launcher.cli.options import (
    ConfigDir,
    Ignore,
    Json,
    ModelConfig,
    Overrides,
    Script,
    Strict,
    exit_status,
    policy_from,
    with_model_config,
)
from launcher.command import Command
from launcher.config.compose import expand
from launcher.errors import UsageError
from launcher.execution.run import planned
from launcher.files import MAX_FILE_BYTES, decode, read_text
from launcher.judge import Case, judge
from launcher.pasted import cases_of
from launcher.shell import read_argv, read_script
from launcher.show.console import out, print_json
from launcher.show.plan import show_dry_run


def read_cases(
    words: list[str], script: str | None, pasted: list[str], config_dirs: list[Path]
) -> list[Case]:
    if "-" in words and script is None:
        words, script = [word for word in words if word != "-"], "-"
    commands = _commands(script, pasted)
    (point,) = expand(words, config_dirs)
    return cases_of(commands, point)


def _commands(script: str | None, pasted: list[str]) -> list[Command]:
    if (script is None) == (not pasted):
        raise UsageError("give either --script FILE or a command after --, as in: -- vllm serve MODEL -tp 4")
    if script is None:
        return read_argv(pasted, Path())
    if script == "-":
        return read_script(decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "standard input"), Path())
    return read_script(read_text(Path(script)), Path(script).parent)


def command(
    context: typer.Context,
    overrides: Overrides = None,
    script: Script = None,
    model_config: ModelConfig = None,
    as_json: Json = False,
    ignore: Ignore = None,
    strict: Strict = False,
    config_dir: ConfigDir = None,
) -> None:
    """Judge a command or a script as written. Nothing is executed.

    \b
      launch check platform.device=H100 platform.devices=8 -- vllm serve MODEL -tp 8
      launch check versions.vllm=0.11.0 --script serve.sh
    """
    policy = policy_from("check", ignore, strict)
    cases = read_cases(with_model_config(overrides, model_config), script, context.obj, config_dir or [])
    runs = [planned(judge(case, policy)) for case in cases]
    entries = [run.entry() for run in runs]
    if as_json:
        print_json({"runs": entries})
    for number, run in enumerate([] if as_json else runs, 1):
        if len(runs) > 1:
            out.print(f"\nlaunch {number} of {len(runs)}", style="bold")
        show_dry_run(out, run)
    raise typer.Exit(exit_status(entries, any_refusal=True))
