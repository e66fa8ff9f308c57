"""A stand-in for the output of a pass that has not run yet."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


class Promise(torch.Tensor):
    """Picking a part of it, or casting it, gives another promise. Any other use makes the pass run."""

    fetch: Callable[[], Any]
    fetched: list[Any]  # once it has been

    @staticmethod
    def of(fetch: Callable[[], Any]) -> "Promise":
        promise = torch.empty(0).as_subclass(Promise)
        promise.fetch, promise.fetched = fetch, []
        return promise

    def kept(self) -> Any:
        if not self.fetched:
            self.fetched.append(self.fetch())
        return self.fetched[0]

    def then(self, step: Callable[[Any], Any]) -> Any:
        return step(self.kept()) if self.fetched else Promise.of(lambda: step(self.kept()))

    @property
    def sample(self) -> Any:
        return self.then(lambda output: output.sample)

    def __getitem__(self, index: Any) -> Any:
        return self.then(lambda output: output[index])

    def to(self, *args: Any, **kwargs: Any) -> Any:
        return self.then(lambda output: output.to(*args, **kwargs))

    def float(self) -> Any:
        return self.then(lambda output: output.float())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.kept())

    def __len__(self) -> int:
        return len(self.kept())

    @classmethod
    def __torch_function__(cls, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(Promise, Promise.kept, (args, kwargs or {}))
        return function(*args, **kwargs)
