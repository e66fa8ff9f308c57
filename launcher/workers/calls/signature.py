"""What a pipeline's class takes and makes."""

import dataclasses
import functools
import inspect
import re
from typing import Any

OUTPUTS = {"images": "image", "image": "image", "frames": "video", "videos": "video", "video": "video"}


@functools.cache
def parameters(kind: Any) -> dict[str, inspect.Parameter]:
    """The named arguments of its call."""
    _self, *found = inspect.signature(kind.__call__).parameters.values()
    return {one.name: one for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)}


def required(kind: Any) -> list[str]:
    return [name for name, one in parameters(kind).items() if one.default is one.empty]


def default(kind: Any, name: str) -> Any:
    return parameters(kind)[name].default if name in parameters(kind) else None


def first_taken(kind: Any, *names: str) -> str | None:
    return next((name for name in names if name in parameters(kind)), None)


@functools.cache
def mentions(kind: Any, pattern: str, method: str = "__call__") -> bool:
    """For the few habits that only the source shows."""
    return hasattr(kind, method) and bool(re.search(pattern, inspect.getsource(getattr(kind, method))))


@functools.cache
def output_of(kind: Any) -> str:
    """Either "image" or "video", or else the name of what it returns in their place."""
    call = inspect.unwrap(kind.__call__)
    for name in re.findall(r"return (\w+Output)\(", inspect.getsource(call)):
        if dataclasses.is_dataclass(output := call.__globals__.get(name)):
            fields = [field.name for field in dataclasses.fields(output)]
            return next((OUTPUTS[field] for field in fields if field in OUTPUTS), fields[0])
    return "image"  # It hands on another pipeline's output.
