"""Where an imported server listens: never more widely than the pasted one."""

from launcher.config.edit import merged, value_at
from launcher.config.schema import Config
from launcher.core.command import UNKNOWN, Container, is_loopback
from launcher.core.plan import DEFAULT_PORT
from launcher.core.secrets import KEY_VARIABLE
from launcher.pasted.machine import published_at
from launcher.pasted.reading import PastedLaunch

LOOPBACK = "127.0.0.1"
GUARDS = ("middleware", "ssl-keyfile", "ssl-certfile", "ssl-ca-certs", "ssl-cert-reqs", "uds")


def with_address(pasted: PastedLaunch, config: Config, notes: list[str]) -> Config:
    if not (host := value_at(config, "serve.host")) or config.get("workload") != "serve":
        return config
    container, serve = pasted.command.container, {"host": host}
    if container and not container.host_network:
        serve = _published(container, host, value_at(config, "serve.port") or DEFAULT_PORT, notes)
    if not is_loopback(str(serve["host"])) and (doubt := _doubt(pasted, config)):
        serve["host"] = LOOPBACK
        notes.append(f"{doubt}, so the server listens on {LOOPBACK} only. Set serve.host to open it")
    if is_loopback(str(serve["host"])) and config.get("scheduler") == "slurm":
        notes.append("under Slurm, launch opens the server on its node's address, and so gives it a key")
    return merged(config, {"serve": serve})


def _published(container: Container, host: str, port: int, notes: list[str]) -> Config:
    addresses = published_at(container, host, port)
    if not addresses:
        unread = UNKNOWN in str([container.image, container.published, container.options])
        why = "no port of the machine is known to lead" if unread else "no port of the machine leads"
        notes.append(f"{why} to the container's {host}:{port}, so the server listens on {LOOPBACK} only")
        return {"host": LOOPBACK}
    (host, outside), *others = addresses
    if not outside:
        notes.append(f"Docker would pick the machine's port. This launch takes {port}")
    if others:
        notes.append(
            f"the container is published at {len(addresses)} addresses, and only the first is carried"
        )
    return {"host": host, "port": outside or port}


def _doubt(pasted: PastedLaunch, config: Config) -> str | None:
    """Why the pasted server may be better guarded than it looks."""
    flags = pasted.details.flags
    if unknown := [flag for flag in ("host", *GUARDS) if UNKNOWN in str(flags.get(flag))]:
        return f"--{unknown[0]} is not known"
    keyed = value_at(config, f"env.{KEY_VARIABLE}")
    if pasted.details.flags_unread and not (keyed and "host" in flags):
        return "the arguments that were not read may give an address or a key"
    if pasted.command.env_unread and not keyed:
        return "the variables that were not read may give a key"
    return None
