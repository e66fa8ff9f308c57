"""`launch import`: print a command as overrides or as a config file."""

import shlex
import sys
from typing import Annotated

import typer

from launcher.cli.check import read_cases
from launcher.cli.options import ConfigDir, Json, ModelConfig, Overrides, Script, with_model_config
from launcher.config.export import config_file, overrides_of
from launcher.judge import Policy, judge
from launcher.secrets import HIDDEN
from launcher.show.console import err, print_json
from launcher.show.findings import findings_view


def command(
    context: typer.Context,
    overrides: Overrides = None,
    script: Script = None,
    as_yaml: Annotated[
        bool, typer.Option("--yaml", help="Print a config file for DIR/model/NAME.yaml.")
    ] = False,
    model_config: ModelConfig = None,
    as_json: Json = False,
    config_dir: ConfigDir = None,
) -> None:
    """Print a command or a script as a `launch` command. Nothing is executed.

    \b
      launch import -- vllm serve MODEL -tp 8
      launch import --script serve.sh --yaml > my-conf/model/mine.yaml
    """
    cases = read_cases(with_model_config(overrides, model_config), script, context.obj, config_dir or [])
    for case in cases:
        for note in case.written.notes if case.written else ():
            err.print(f"note: {note}")
        if hidden := [name for name, value in case.spec.env.items() if value == HIDDEN]:
            err.print(f"note: keys are not printed, so export {' and '.join(hidden)} before you launch")
        refusals = [one for one in judge(case, Policy("check")).findings if one.severity == "error"]
        if refusals:
            err.print(findings_view(refusals, pasted=True))
    if as_json:
        print_json({"runs": [{"overrides": overrides_of(case.spec), "spec": case.spec} for case in cases]})
    elif as_yaml:
        sys.stdout.write("---\n".join(config_file(case.spec) for case in cases))
    else:
        sys.stdout.writelines(f"launch {shlex.join(overrides_of(case.spec))}\n" for case in cases)
