"""`launch check`: judge a command that the user already has."""

import typer

from launcher import api
from launcher.cli.options import ConfigDir, Deep, Ignore, Json, ModelConfigs, Overrides, Scripts, Strict
from launcher.cli.results import exit_status
from launcher.cli.scripts import only_config, read_scripts
from launcher.cli.show.console import out, print_json, printable
from launcher.cli.show.plan import show_dry_run


def command(
    context: typer.Context,
    overrides: Overrides = None,
    script: Scripts = None,
    model_config: ModelConfigs = None,
    deep: Deep = False,
    as_json: Json = False,
    ignore: Ignore = None,
    strict: Strict = False,
    config_dir: ConfigDir = None,
) -> None:
    """Judge a command or a script as written. The script is never executed.

    \b
      launch check platform.device=H100 platform.devices=8 -- vllm serve MODEL -tp 8
      launch check versions.vllm=0.11.0 --script serve.sh
    """
    options: api.Options = {"ignore": ignore or (), "strict": strict, "config_dirs": config_dir or ()}
    options |= {"deep": deep, "model_config": only_config(model_config)}
    scripts, words = read_scripts(overrides, script, context.obj)
    runs = [run for one in scripts for run in api.check(one, *words, **options)]
    entries = [run.entry() for run in runs]
    if as_json:
        print_json({"runs": entries})
    for number, run in enumerate([] if as_json else runs, 1):
        if len(runs) > 1:
            out.print(f"\nlaunch {number} of {len(runs)}: {printable(str(run.source))}", style="bold")
        show_dry_run(out, run)
    raise typer.Exit(exit_status(entries, any_refusal=True))
