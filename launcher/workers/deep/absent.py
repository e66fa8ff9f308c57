"""Stand-ins for kernel packages that the engine requires, and that an install for checking may leave out.

They come in only for a second try, once a first has failed for lack of one.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from deep import guesses
from deep.blame import Failure

_packages: list[str] = []


def allow(*packages: str) -> None:
    _packages.extend(name for name in packages if not find_spec(name))


def blamed_for(failure: Failure | None) -> str:
    """The absent package that a doubted failure names, if any."""
    said = f"{failure.doubt} {failure.message}".lower() if failure and failure.doubt else ""
    return next((name for name in _packages if re.search(rf"(^|named '){name}\b", said)), "")


def stand_in() -> None:
    sys.meta_path.insert(0, _Finder())
    guesses.forget_what_is_absent()


class Anything:
    """It may be called, subclassed or named in a type, as a module of kernels does when it is imported."""

    def __init__(self, package: str) -> None:
        self._package = self.__name__ = self.__qualname__ = package

    def __getattr__(self, name: str) -> Anything:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def _used(self, *args: object, **kwargs: object) -> Anything:
        guesses.guess(f"{self._package} is not installed")
        return self

    __call__ = __getitem__ = __or__ = __ror__ = __mul__ = __rmul__ = __floordiv__ = __rfloordiv__ = _used

    def __index__(self) -> int:
        """As the size of a buffer."""
        self._used()
        return 1

    def __lt__(self, other: object) -> bool:
        return not self._used()

    __gt__ = __le__ = __ge__ = __lt__

    def __iter__(self) -> Iterator[Anything]:
        self._used()
        return iter(())

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()


class _Finder(Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in _packages else None

    def exec_module(self, module: ModuleType) -> None:
        anything: Any = Anything(module.__name__.partition(".")[0])
        vars(module)["__getattr__"] = anything.__getattr__
