"""Messages between a launcher and the supervisor that it has started, over a socket that only they hold.

A run's secrets travel this way, and so are in no file or command line.
"""

import io
import pickle
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from launcher.backends import REGISTERED, backend_named, register
from launcher.core.backend import Backend
from launcher.core.errors import UsageError


def home_of(backend: Backend) -> tuple[str, str] | None:
    """The module and variable from which another process can import a registered backend."""
    if backend.name not in REGISTERED:
        return None
    for module_name, module in list(sys.modules.items()):
        if getattr(module, "__file__", None) and module_name not in ("__main__", "__mp_main__"):
            for variable, value in list(vars(module).items()):
                if value is REGISTERED[backend.name]:
                    return module_name, variable
    raise UsageError(
        f"a detached run has a process of its own, which cannot import the backend {backend}. "
        "Assign it to a variable at the top of a module other than the main script."
    )


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A backend holds lambdas, so it goes by name."""
        if isinstance(value, Backend):
            return _backend, (value.name, home_of(value), value.server is not None)
        return NotImplemented


def _backend(name: str, home: tuple[str, str] | None, serves: bool) -> Backend:
    if home:
        register(getattr(__import__(home[0], fromlist=[home[1]]), home[1]))
    return backend_named(name).for_workload("serve" if serves else "generate")


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self.connection = Connection(end.detach())

    def fileno(self) -> int:
        return self.connection.fileno()

    def send(self, *message: object) -> None:
        """To nobody, if the other side has gone."""
        data = io.BytesIO()
        _Pickler(data).dump(message)
        with suppress(OSError):
            self.connection.send_bytes(data.getvalue())

    def receive(self) -> tuple[Any, ...]:
        try:
            data = self.connection.recv_bytes()
        except (EOFError, OSError):
            return ("gone",)
        return pickle.loads(data)

    def close(self) -> None:
        self.connection.close()
