"""The rehearsal of our own image server, whose worker has already compared its layout with one process."""

import io
from contextlib import suppress
from functools import partial
from typing import Any

from launcher.core.errors import RunError
from launcher.runs.serving.client import Client, Refused
from launcher.runs.serving.pictures import picture, while_healthy
from launcher.runs.serving.probes import Probe
from launcher.runs.watch import Watch, in_background
from launcher.schedulers.process.relay import find_event

AT_ONCE = 8


class PictureRehearsal:
    def __init__(self, client: Client, watch: Watch, probe: Probe | None) -> None:
        assert probe
        self.client, self.watch, self.ask = client, watch, partial(picture, client, probe, n=1)
        with watch.log.open(encoding="utf-8", errors="replace") as lines:
            events = [found[1] for line in lines if (found := find_event(line))]
        if not (compared := next((one for one in events if one["event"] == "rehearsal"), None)):
            raise RunError("the worker did not compare its layout with one process")
        self.report: dict[str, Any] = {name: compared[name] for name in ("distance", "limit")}
        self.report |= {"passed": False, "covered": []}

    def push(self) -> None:
        """Raises where the server dies, hangs or contradicts itself."""
        self.watch.enter("rehearsing requests")
        self.watch.during(partial(while_healthy, self.client, self._load))

    def finish(self) -> None:
        self.report["passed"] = True

    def _load(self) -> None:
        spec = self.watch.spec
        alone = self.ask(seed=0)
        with suppress(Refused):
            self.ask(size="0x0")
            raise RunError("the server took a bad request")
        count = min(max(AT_ONCE, 2 * spec.parallel.dp), spec.serve.queue + spec.parallel.dp)
        answers = [in_background(partial(self.ask, seed=n % 2)) for n in range(count)]
        for again in [answer.result() for answer in answers][::2]:
            if (found := distance(alone, again)) > self.report["limit"]:
                raise RunError(
                    f"among other requests, the same one gave a picture that is {found} of 255 away"
                )
        self.report["covered"] += ["a bad request", f"{count} requests at once"]


def distance(one: bytes, other: bytes) -> int:
    """The largest difference in any pixel. Videos are not compared."""
    from PIL import Image, ImageChops, UnidentifiedImageError

    try:
        return max(
            ImageChops.difference(Image.open(io.BytesIO(one)), Image.open(io.BytesIO(other))).tobytes()
        )
    except UnidentifiedImageError:
        return 0
