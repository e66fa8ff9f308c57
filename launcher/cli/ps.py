"""`launch ps`: the runs that are up."""

from pathlib import Path
from typing import Annotated, Any

import typer

from launcher import api
from launcher.cli.options import Json
from launcher.cli.show.columns import columns
from launcher.cli.show.console import counted, out, print_json
from launcher.facts.services import this_host

HEADER = ("name", "model", "layout", "devices", "address", "age", "state")
UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def command(
    output: Annotated[Path | None, typer.Option(metavar="DIR", help="Only the runs in this folder.")] = None,
    as_json: Json = False,
) -> None:
    """List your runs that are up, from any folder, oldest first."""
    runs = [run for run in api.ps() if not output or Path(run["dir"]).is_relative_to(output.resolve())]
    if as_json:
        print_json({"runs": runs})
    elif runs:
        out.print(columns(HEADER, list(map(_row, runs)), whole=True))
    else:
        out.print("Nothing is up.")


def _row(run: dict[str, Any]) -> tuple[object, ...]:
    model, restarts = run["spec"]["model"], run["metrics"].get("restarts")
    state = run["state"] + (f" ({counted(restarts, 'restart')})" if restarts else "")
    return (
        run["name"],
        Path(model["path"]).name if model["name"] == "hf" and model["path"] else model["name"],
        run["layout"],
        _devices(run),
        run["url"] or _address_to_come(run),
        _age(run["age_seconds"]),
        state if run["host"] == this_host() else f"{state}, from {run['host']}",
    )


def _address_to_come(run: dict[str, Any]) -> str:
    server, spec = run["plan"]["server"], run["spec"]
    is_known = server and spec["scheduler"] == "local" and not spec["cluster"]["rank"]
    return f"{server['host']}:{server['port']}" if is_known else "-"


def _devices(run: dict[str, Any]) -> str:
    spec = run["spec"]
    name, scheduler, nodes = spec["platform"]["name"], spec["scheduler"], spec["platform"]["nodes"]
    devices = dict.fromkeys((rank["node"], rank["device"]) for rank in run["plan"]["ranks"] if name != "cpu")

    def on(node: int) -> str:
        return f"{name} {','.join(device for at, device in devices if at == node)}".strip()

    if scheduler == "ssh":
        return "; ".join(f"{on(node)} on {host}" for node, host in enumerate(spec["cluster"]["hosts"]))
    if scheduler == "local":
        return on(rank := spec["cluster"]["rank"] or 0) + f", node {rank} of {nodes}" * (nodes > 1)
    return f"{len(devices) or ''} {name} on {scheduler}".strip()  # it picks the devices itself


def _age(seconds: int) -> str:
    return next((f"{seconds // size} {unit}" for unit, size in UNITS if seconds >= 2 * size), f"{seconds} s")
