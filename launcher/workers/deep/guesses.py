"""What the engine was told here that a real machine might tell it otherwise.

Each guess is kept with the stack that asked for it, so that an error can be traced back to one.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import shutil
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, NoReturn

ENGINES = ("vllm", "diffusers", "cache_dit")  # how their modules' names start
DEVICE = "the device"  # no guess, as the launch names it. But a cached answer about it must not outlive it
NO_DATA = "it read a tensor, which has no data here"


class PretenceError(Exception):
    """The engine needs something that only a real launch has."""


class Guess(NamedTuple):
    what: str
    lines: dict[FrameType, int]  # where each caller stood


made: list[Guess] = []
_about_the_device: set[Any] = set()  # cached functions
_about_what_is_absent: set[Any] = set()


def forget_the_device() -> None:
    for cached in _about_the_device:
        cached.cache_clear()


def forget_what_is_absent() -> None:
    for cached in _about_what_is_absent:
        cached.cache_clear()


def guess(what: str) -> None:
    lines = {}
    frame: FrameType | None = sys._getframe(1)
    # An optional import at the top of a module says little of the function that happened to load it.
    while frame and frame.f_code.co_name != "<module>":
        lines[frame] = frame.f_lineno
        frame = frame.f_back
    made.append(Guess(what, lines))


def sure_if_found(look: Callable[[], bool]) -> Callable[[], bool]:
    """For a search of several places: once it succeeds, what it did not find on the way is no guess."""

    def search() -> bool:
        before = len(made)
        if found := look():
            del made[before:]
        return found

    return search


class Unknown:
    """A value that only a device could give. It may be stored, but not used."""

    def __init__(self, what: str) -> None:
        self._what = what

    def _fail(self, *args: object, **kwargs: object) -> NoReturn:
        raise PretenceError(f"it needs {self._what}")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._fail()

    __bool__ = __call__ = __iter__ = __len__ = __getitem__ = __index__ = __eq__ = __lt__ = __gt__ = _fail
    __le__ = __ge__ = __add__ = __radd__ = __mul__ = __rmul__ = __floordiv__ = __truediv__ = __sub__ = _fail
    __hash__ = object.__hash__


class _NotFound:
    """The last of the finders, which is asked only for a module that no other has."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        guess(f"{name} is not installed")


def watch() -> None:
    """Count as guesses a module, library or program that is not found or fails to load."""
    sys.meta_path.append(_NotFound)
    bootstrap: Any = importlib._bootstrap
    load, which, lru_cache = bootstrap._find_and_load, shutil.which, functools.lru_cache
    open_library = ctypes.CDLL.__init__

    def watched_load(name: str, importer: object) -> object:
        try:
            return load(name, importer)
        except Exception as error:
            absent = error.name if isinstance(error, ModuleNotFoundError) else None
            guess(f"{absent} is not installed" if absent else f"{name} could not be imported")
            raise

    def watched_which(program: str, *args: Any, **kwargs: Any) -> object:
        if (found := which(program, *args, **kwargs)) is None:
            guess(f"{program} is not on the PATH")
        return found

    def watched_library(library: ctypes.CDLL, name: str | None, *args: Any, **kwargs: Any) -> None:
        try:
            open_library(library, name, *args, **kwargs)
        except OSError:
            guess(f"{name} could not be loaded")
            raise

    def watched_cache(maxsize: Any = 128, typed: bool = False) -> Any:
        if callable(maxsize):
            return _recalling(maxsize, lru_cache())
        return lambda function: _recalling(function, lru_cache(maxsize, typed))

    bootstrap._find_and_load = watched_load
    ctypes.CDLL.__init__ = watched_library  # type: ignore[assignment]
    shutil.which = watched_which  # type: ignore[assignment]
    functools.lru_cache = watched_cache


def watch_files_of(model: str) -> None:
    """For a model of which only some files are here: one that is not found may be among the rest."""
    stat = os.stat

    def watched_stat(path: Any, **options: Any) -> os.stat_result:
        try:
            return stat(path, **options)
        except FileNotFoundError:
            folder, name = os.path.split(path)
            if folder == model:
                guess(f"the model's {name} is not on this machine")
            raise

    os.stat = watched_stat


def _recalling(function: Callable[..., Any], cache: Callable[..., Any]) -> Callable[..., Any]:
    """A cached function that repeats its guesses for each later caller."""
    if not str(getattr(function, "__module__", "")).startswith(ENGINES):
        return cache(function)

    @cache
    def first(*args: Any, **kwargs: Any) -> tuple[Any, set[str]]:
        before, frame = len(made), sys._getframe()
        return function(*args, **kwargs), {one.what for one in made[before:] if frame in one.lines}

    @functools.wraps(function)
    def recall(*args: Any, **kwargs: Any) -> Any:
        value, guessed = first(*args, **kwargs)
        for what in guessed:
            guess(what)
        if DEVICE in guessed:
            _about_the_device.add(first)
        if value is False and guessed - {DEVICE}:
            _about_what_is_absent.add(first)
        return value

    vars(recall).update(cache_clear=first.cache_clear, cache_info=first.cache_info)
    return recall
