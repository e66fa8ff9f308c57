"""`launch ps`: the runs that are up."""

from pathlib import Path
from typing import Any

from launcher import api
from launcher.cli.options import Json
from launcher.cli.show.columns import columns
from launcher.cli.show.console import counted, out, print_json
from launcher.facts.services import this_host

HEADER = ("name", "model", "layout", "devices", "address", "age", "state")
UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def command(as_json: Json = False) -> None:
    """List your runs that are up, from any folder, oldest first."""
    runs = api.ps()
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
    """Another scheduler picks the devices itself, so there they are only counted."""
    platform, scheduler = run["spec"]["platform"], run["spec"]["scheduler"]
    devices = list(dict.fromkeys((rank["node"], rank["device"]) for rank in run["plan"]["ranks"]))
    name, is_cpu = platform["name"], platform["name"] == "cpu"
    if scheduler == "local" and platform["nodes"] == 1:
        return name if is_cpu else f"{name} {','.join(device for _, device in devices)}"
    hosts = ",".join(run["spec"]["cluster"]["hosts"]) if scheduler == "ssh" else ""
    where = hosts or (counted(platform["nodes"], "node") if scheduler == "local" else scheduler)
    return f"{'' if is_cpu else f'{len(devices)} '}{name} on {where}"


def _age(seconds: int) -> str:
    return next((f"{seconds // size} {unit}" for unit, size in UNITS if seconds >= 2 * size), f"{seconds} s")
