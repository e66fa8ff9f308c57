"""Follow a call's steps through its progress bar, the one sign of them that every pipeline gives."""

import contextlib
from collections.abc import Iterator
from typing import Any

import diffusers
from job_file import OnStep


class Progress:
    """Stands in for the bar. Where a call opens several, as for each chunk of a video, they add up."""

    def __init__(self, on_step: OnStep) -> None:
        self.on_step = on_step
        self.step = self.steps = 0

    def open(self, iterable: Any = None, total: int | None = None) -> Any:
        self.steps += total or (0 if iterable is None else len(iterable))
        return self if iterable is None else self._counting(iterable)

    def _counting(self, iterable: Any) -> Iterator[Any]:
        for item in iterable:
            yield item
            self.update()

    def update(self, count: int = 1) -> None:
        self.step += count
        self.on_step(self.step, max(self.step, self.steps))

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_error: object) -> None:
        pass

    close = set_description = set_postfix = __exit__

    @contextlib.contextmanager
    def following(self, pipeline: Any) -> Iterator[None]:
        inner = [one for one in vars(pipeline).values() if isinstance(one, diffusers.DiffusionPipeline)]
        for one in (pipeline, *inner):
            vars(one)["progress_bar"] = self.open
        try:
            yield
        finally:
            for one in (pipeline, *inner):
                del vars(one)["progress_bar"]
