"""Every rank's way from a loaded pipeline to the end of the server."""

import argparse
import os
import re
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import diffusers
import numpy as np
import pipelines
import reporting
import torch.distributed as dist
from calls.arguments import argument_names
from calls.signature import default, parameters
from job_file import Job, OnStep, Row, WorkerError
from ranks import PATIENCE, Ranks

from image_server.conductor import Conductor
from image_server.links import GlooLink, LocalLink
from image_server.making import PictureMaker
from image_server.orders import Menu
from image_server.replica import Link, follow
from image_server.settings import ServerSettings

KEY_VARIABLES = re.compile(r"VLLM_API_KEY(_\d+)?")
USUAL_FRAMES = 121  # the limit where neither the launch nor the pipeline states a number


def serve(pipeline: Any, job: Job, ranks: Ranks, make_image: Callable[[Row, OnStep], np.ndarray]) -> None:
    reporting.phase("opening the port")
    diffusers.utils.logging.set_verbosity_error()  # its warnings quote prompts
    group = dist.new_group(backend="gloo", timeout=PATIENCE) if ranks.count > 1 else None
    make, leaving = PictureMaker(pipeline, job, ranks, make_image), threading.Event()
    if ranks.rank:
        _on_signals(leaving.set)
        with _fatal():
            follow(GlooLink(group, 0), make, leaving)
        return
    own, size = LocalLink(), ranks.count // ranks.replicas
    links: list[dict[int, Link]] = [
        {rank: GlooLink(group, rank) if rank else own for rank in range(first, first + size)}
        for first in range(0, ranks.count, size)
    ]
    keys = [
        os.fsencode(key).strip() for name, key in os.environ.items() if key and KEY_VARIABLES.fullmatch(name)
    ]
    conductor = Conductor(menu_of(pipeline, job), links, keys)
    _on_signals(conductor.drain)
    conducting = threading.Thread(target=_conduct, args=(conductor, _listen()))
    conducting.start()
    with _fatal():
        follow(own.other_end, make, leaving)  # in the main thread, which holds the device
    conducting.join()


def menu_of(pipeline: Any, job: Job) -> Menu:
    def arguments(row: Row) -> dict[str, Any]:
        chosen, given = pipelines.prepare_call(pipeline, job, row)
        return {name: one.default for name, one in parameters(chosen.__class__).items()} | given

    assert job.serve
    kind: Any = type(pipeline)
    names, frames = argument_names(kind), None
    if pipelines.makes_video(job):
        frames = job.requests[0].frames or default(kind, names["frames"] or "") or USUAL_FRAMES
    return Menu(job, ServerSettings(**job.serve), arguments, names["guidance"], frames)


def _on_signals(action: Callable[[], None]) -> None:
    """torchrun passes one to all ranks at once, but they must stay until rank 0 has drained."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def _listen() -> socket.socket:
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_known_args()[0]
    family = socket.AF_INET6 if ":" in given.host else socket.AF_INET
    try:
        return socket.create_server(
            (given.host, given.port), family=family, dualstack_ipv6=given.host == "::"
        )
    except OSError as error:
        raise WorkerError(f"cannot listen on port {given.port} of {given.host}: {error}") from error


def _conduct(conductor: Conductor, listener: socket.socket) -> None:
    with _fatal():
        if not conductor.run(listener):
            _exit(0)


@contextmanager
def _fatal() -> Iterator[None]:
    """Other threads may wait for ever in a collective, so the process ends without them."""
    try:
        yield
    except WorkerError as error:
        sys.stderr.write(f"WorkerError: {error}\n")
        _exit(1)
    except BaseException:
        traceback.print_exc()
        _exit(1)


def _exit(status: int) -> NoReturn:
    sys.stdout.flush()
    os._exit(status)
