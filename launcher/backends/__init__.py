"""The engines, each in a folder of its own that is imported only when it is named."""

from importlib import import_module

from launcher.core.backend import Backend
from launcher.core.errors import UsageError, nearest

# The order in which they are asked about a pasted command. An Omni command is also a vLLM command.
SHIPPED = ("diffusers", "vllm-omni", "xdit", "vllm")
REGISTERED: dict[str, Backend] = {}


def register(backend: Backend) -> None:
    """Add a backend from outside this package."""
    REGISTERED[backend.name] = backend


def backend_names() -> tuple[str, ...]:
    return (*REGISTERED, *SHIPPED)


def backend_named(name: str) -> Backend:
    if name not in backend_names():
        raise UsageError(f"backend cannot be {name}. {nearest(name, backend_names())}")
    return REGISTERED.get(name) or import_module(f"{__name__}.{name.replace('-', '_')}").BACKEND
