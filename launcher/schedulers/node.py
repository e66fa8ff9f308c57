"""Fill in what only a node knows, and become its process: python node.py nodes.json RANK HEAD

Pods run this file without the launcher, so it uses only the standard library.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import socket
import struct
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SIOCGIFADDR = 0x8915
ENGINE_URL = re.compile(r"http://(@NODE\d+@):(\d+)")
NAME_PATIENCE_SECONDS = 600  # a pod's name resolves only once that pod has started


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")


def address_toward(host: str) -> str:
    """This machine's address on the route to a host. Connecting a UDP socket sends nothing."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((host, 9))
            return probe.getsockname()[0]
    except (OSError, UnicodeError) as problem:
        raise OSError(f"no route to the head, {host}: {problem}") from None


def address_of(interface: str) -> str | None:
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            reply = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("256s", interface.encode()[:15]))
    except OSError:
        return None
    return socket.inet_ntoa(reply[20:24])


def interface_of(address: str) -> str:
    wanted = "127.0.0.1" if is_loopback(address) else address
    for _, name in socket.if_nameindex():
        if address_of(name) == wanted:
            return name
    raise OSError(f"no network interface has the address {address}; set cluster.interface")


def node_markers(addresses: Sequence[str]) -> dict[str, str]:
    return {f"@NODE{node}@": address for node, address in enumerate(addresses)}


def markers(
    head: str, address: str | None, interface: str | None, nodes: Sequence[str] = ()
) -> dict[str, str]:
    """The values of a plan's markers. What is not given follows from the route to the head."""
    address = address or (interface and address_of(interface)) or address_toward(head)
    own = {"@HEAD@": head, "@ADDRESS@": address, "@INTERFACE@": interface or interface_of(address)}
    return own | node_markers(nodes)


def fill(word: str, values: dict[str, str]) -> str:
    """A marker is a whole word, a flag's whole value or a URL's host. Anywhere else it is the user's text."""
    flag, equals, value = word.partition("=")
    if flag.startswith("--") and value in values:
        return flag + equals + values[value]
    if url := ENGINE_URL.fullmatch(word):
        return f"http://{values.get(url[1], url[1])}:{url[2]}"
    return values.get(word, word)


def filled(process: dict[str, Any], values: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    env = {name: fill(value, values) for name, value in process["env"].items()}
    return [fill(word, values) for word in process["argv"]], env


def resolve(host: str) -> str:
    deadline = time.monotonic() + NAME_PATIENCE_SECONDS
    while True:
        try:
            return socket.gethostbyname(host)
        except OSError as problem:
            if time.monotonic() > deadline:
                raise OSError(f"no route to the head, {host}: {problem}") from None
            time.sleep(2)


def _pod_address(nodes: dict[str, Any]) -> str | None:
    address = os.environ.get("POD_IP", "")
    return address if "." in address and not nodes["interface"] else None


def _unpacked(archive: Path) -> str:
    import base64
    import io
    import tempfile
    import zipfile  # only here, since a dry run imports this module

    folder = tempfile.mkdtemp(prefix="launch-workers-")
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(archive.read_bytes()))) as modules:
        modules.extractall(folder)
    return folder


def main(source: Path, rank: int, head: str) -> None:
    nodes = json.loads(source.read_bytes())
    if "VLLM_API_KEY" in nodes["keys"] and not os.environ.get("VLLM_API_KEY", "").strip():
        sys.exit("launch: error: VLLM_API_KEY is empty in the Secret, so the server would be open to anyone")
    process, values = nodes["processes"][rank], {}
    if len(nodes["processes"]) > 1 or "@ADDRESS@" in process["env"].values():
        values = markers(resolve(head), _pod_address(nodes), nodes["interface"])
    for name in nodes["files"]:  # by renaming, because the nodes may share this folder
        Path(shutil.copyfile(source.with_name(name), f".{name}.{rank}")).replace(name)
    argv, env = filled(process, values)
    env = {**os.environ, **env}
    if (archive := source.with_name("workers.zip.base64")).exists():
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (_unpacked(archive), env.get("PYTHONPATH"))))
    folders, tools = env.get("PATH", os.defpath), str(Path(argv[0]).parent)
    if "/" in argv[0] and tools not in folders.split(os.pathsep):  # the engine runs tools such as ninja
        env["PATH"] = tools + os.pathsep + folders
    os.execvpe(argv[0], argv, env)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
