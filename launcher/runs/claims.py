"""The devices and ports that a launch holds on this machine, against other launches."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from launcher.core.launch import Launch
from launcher.facts.ports import free_port


@contextmanager
def claimed(launch: Launch, folder: Path) -> Iterator[Launch]:
    """The launch on what it now holds. A changed one is planned again."""
    spec = launch.spec
    if launch.backend.server and spec.is_local and not spec.stays_up and spec.serve.port is None:
        serve = structs.replace(spec.serve, port=free_port())
        launch = replace(launch, spec=structs.replace(spec, serve=serve))
    yield launch
