"""`launch layouts`: rank the layouts that fit."""

from typing import Annotated

import typer

from launcher import api
from launcher.cli.options import ConfigDir, Deep, Ignore, Json, ModelConfig, Overrides, Strict
from launcher.cli.results import report_run
from launcher.cli.show.console import out, print_json
from launcher.cli.show.layouts import show_layouts
from launcher.cli.show.nets import show_next_check


def command(
    overrides: Overrides = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="Show only the best N; 0 shows all.")] = 0,
    deep: Deep = False,
    as_json: Json = False,
    ignore: Ignore = None,
    strict: Strict = False,
    config_dir: ConfigDir = None,
    model_config: ModelConfig = None,
) -> None:
    """List the layouts that pass on the hardware, best first by estimate.

    \b
      launch layouts model=deepseek-r1 platform=cuda platform.device=H200
      launch layouts model=flux platform=npu parallel.goal=throughput
    """
    runs = api.layouts(
        *overrides or (),
        ignore=ignore or (),
        strict=strict,
        deep=deep,
        config_dirs=config_dir or (),
        model_config=model_config,
    )
    if runs[0].estimate is None:
        raise typer.Exit(report_run(runs[0], as_json))
    if as_json:
        print_json({"runs": [run.entry() for run in runs[: top or None]]})
    else:
        show_layouts(out, runs, top or len(runs))
        show_next_check(out, [runs[0].entry()])
