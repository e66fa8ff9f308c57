"""State that lasts for one command or one API call, and never leaks into the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar, cast

from launcher.core.errors import UsageError
from launcher.core.secrets import MET, scrub

F = TypeVar("F", bound=Callable[..., object])
_clearers: list[Callable[[], None]] = []


def cached_for_call(function: F) -> F:
    """For what is read from the machine, which may change between two calls of a long-lived program."""
    cached = cache(function)
    _clearers.append(cached.cache_clear)
    return cast(F, cached)


@contextmanager
def one_call() -> Iterator[None]:
    """Wrap one API call: clear the per-call caches, and hide secrets in a UsageError. Safe to nest."""
    if MET.get() is not None:
        yield
        return
    for clear in _clearers:
        clear()
    token = MET.set(set())
    try:
        yield
    except UsageError as problem:
        raise UsageError(scrub(str(problem))) from None
    finally:
        MET.reset(token)
