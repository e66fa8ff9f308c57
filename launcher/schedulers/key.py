"""The key of a server that a scheduler's job opens to the network."""

import os
import tempfile
from pathlib import Path
from secrets import token_hex

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.secrets import KEY_FILE, KEY_VARIABLE, remember


def generates_key(launch: Launch) -> bool:
    spec = launch.spec
    starts_it = not spec.is_local and (spec.kubernetes.apply or not spec.in_pod)
    return starts_it and spec.serve.key == "auto" and not launch.key


def server_key(launch: Launch, folder: Path) -> str | None:
    """What a client sends to the server that was started in `folder`."""
    key = kept_key(folder) if generates_key(launch) else launch.key
    if key:
        remember(key)
    return key


def kept_key(folder: Path) -> str:
    """The run folder's key, which the first call generates."""
    path = folder / KEY_FILE
    if not path.exists() or not path.read_bytes().strip():
        keep_key(folder, token_hex(24))
    return path.read_text(encoding="utf-8").strip()


def keep_key(folder: Path, key: str) -> None:
    handle, name = tempfile.mkstemp(prefix=f".{KEY_FILE}-", dir=folder)  # mode 600 from the start
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        if os.fstat(handle).st_mode & 0o077:  # as on a Windows share
            Path(name).unlink()
            raise RunError(
                f"{folder} cannot keep a file private, so it cannot hold the server's key. "
                f"Export {KEY_VARIABLE}, or choose another --output."
            )
        file.write(key + "\n")
    Path(name).replace(folder / KEY_FILE)
