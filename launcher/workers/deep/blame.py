"""Say what an error was, where it was raised, and whether the pretence may have caused it."""

from __future__ import annotations

import ast
import logging
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from deep import guesses
from deep.source import deciding_lines, only_raises, statement_at

MAX_MESSAGE = 1000
# They speak of the machine, where a device, a package, a file or the hub may be all that is missing.
OF_THE_MACHINE = (guesses.PretenceError, ImportError, OSError, MemoryError, RecursionError)
# Code that runs otherwise without a device: ours, and the layers under the engine.
UNDER_THE_ENGINE = ("deep", "torch", "torch_npu", "triton", "unittest")
IMPORT_ERROR = re.compile(r"No module named '[\w.]+'")
Place = tuple[FrameType, int]

_logged: dict[BaseException, str] = {}  # each with the module that logged it


class RefusedError(Exception):
    """The command or the checkpoint is wrong, whatever the pretence."""

    def __init__(self, message: str, where: str) -> None:
        super().__init__(message)
        self.where = where


@dataclass(frozen=True)
class Failure:
    message: str
    where: str = ""
    file: str = ""  # the whole path of `where`
    deliberate: bool = False  # the engine raised or asserted it, as against ran into it
    doubt: str = ""  # why the pretence may be the cause
    lacks_a_key: bool = False  # the engine read from the model's config what that does not have

    @property
    def is_sure(self) -> bool:
        return self.deliberate and not self.doubt

    def __str__(self) -> str:
        return f"{self.message} ({self.where})" if self.where else self.message


def watch_the_log() -> None:
    """A module may log an error and go on, only to fail later for want of what it was doing."""
    log = logging.Logger.exception

    def note(self: logging.Logger, *args: Any, **kwargs: Any) -> None:
        if error := sys.exc_info()[1]:
            _logged[error] = self.name
        log(self, *args, **kwargs)

    logging.Logger.exception = note  # type: ignore[method-assign]


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, RefusedError):
        return Failure(str(error)[:MAX_MESSAGE], error.where, deliberate=True)
    chain = list(_chain(error))
    shown = _validators_error(error)
    frame, line = _deepest(shown)
    statement = statement_at(frame, line)
    text = " ".join(str(shown).split()) or (ast.unparse(statement) if statement else "")
    module = str(frame.f_globals.get("__name__", ""))
    file = frame.f_code.co_filename
    return Failure(
        f"{type(shown).__name__}: {text}"[:MAX_MESSAGE],
        f"{_short(file)}:{line}, in {frame.f_code.co_name}",
        file,
        isinstance(statement, ast.Raise | ast.Assert) or _is_pydantic(shown) or module == "enum",
        next(filter(None, map(_doubt, chain)), "") or _doubt_from_the_log(chain, module),
        isinstance(shown, AttributeError) and hasattr(type(getattr(shown, "obj", None)), "model_type"),
    )


def forget_logged(error: BaseException) -> None:
    """For one that an examiner raised to stop the engine."""
    for logged in [one for one in _logged if error in _chain(one)]:
        del _logged[logged]


def _doubt_from_the_log(chain: list[BaseException], module: str) -> str:
    own = [logged for logged, logger in _logged.items() if logger == module and logged not in chain]
    earlier = (error for logged in own for error in _chain(logged))
    return next(filter(None, map(_doubt, earlier)), "")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        inner = _validators_error(error)
        error = inner if inner is not error else error.__cause__ or error.__context__


def _is_pydantic(error: BaseException) -> bool:
    return type(error).__module__.startswith("pydantic")


def _validators_error(error: BaseException) -> BaseException:
    """Pydantic wraps what a config's own check raised."""
    for item in error.errors() if _is_pydantic(error) and hasattr(error, "errors") else ():
        if isinstance(inner := item.get("ctx", {}).get("error"), BaseException) and inner.__traceback__:
            return _validators_error(inner)
    return error


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _deepest(error: BaseException) -> Place:
    """The last frame of interest to a user, which is not pydantic's."""
    places = list(traceback.walk_tb(error.__traceback__)) or [(sys._getframe(), 0)]
    # A failed import ends in the watcher of imports.
    ours = [n for n, (frame, _) in enumerate(places) if frame.f_code.co_name == "watched_load"]
    if ours and isinstance(error, ModuleNotFoundError):
        places = places[: ours[-1]] or places
    return next((place for place in reversed(places) if _package(place[0]) != "pydantic"), places[-1])


def _doubt(error: BaseException) -> str:
    if isinstance(error, OF_THE_MACHINE):
        return " ".join(str(error).split())[:300] or type(error).__name__
    if quoted := IMPORT_ERROR.search(str(error)):  # one that was caught earlier, and is only quoted
        return quoted[0]
    if _is_pydantic(error):  # it judges only the values given, or wraps the next error of the chain
        return ""
    frame, _ = _deepest(error)
    is_lookup = frame.f_code.co_name == "__getattr__"  # torch's modules report a missing attribute themselves
    if _package(frame) in UNDER_THE_ENGINE and not is_lookup:
        return "it was raised below the engine, where the device is pretended"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        deciding, read = deciding_lines(frame, line)
        for one in reversed(guesses.made):
            if one.lines.get(frame) in deciding and one.what != guesses.DEVICE:
                return one.what
        # A reason or a yes or no that the caller passed in may come from a guess of the caller's.
        given = frame.f_code.co_varnames[: frame.f_code.co_argcount + frame.f_code.co_kwonlyargcount]
        is_told = any(isinstance(frame.f_locals.get(name), str | bool) for name in read.intersection(given))
        if not (is_told or only_raises(frame, line)):
            break
    return ""


def _short(file: str) -> str:
    """From its package on."""
    path = Path(file)
    roots = [Path(root) for root in sys.path if root and path.is_relative_to(root)]
    return str(path.relative_to(max(roots, key=lambda root: len(root.parts)))) if roots else file
