"""What srun starts on each node: python -m launcher.schedulers.slurm.task HEAD PORT SERVER_PORT"""

import json
import os
import signal
import sys
import time
from pathlib import Path

from launcher.core.errors import RunError
from launcher.core.plan import Process
from launcher.core.platforms import PLATFORMS
from launcher.schedulers.node import filled, markers
from launcher.schedulers.placed import NODES_FILE, with_flag_value
from launcher.schedulers.process.job import LocalJob
from launcher.schedulers.process.presence import ServerNode
from launcher.schedulers.slurm import FREE_PORT
from launcher.schedulers.slurm.share import visible_devices

TICK_SECONDS = 0.2


def main(folder: Path, rank: int, head: str, port: str, server_port: str) -> int:
    nodes = json.loads((folder / NODES_FILE).read_bytes())
    values = markers(head, None, nodes["interface"]) | {FREE_PORT: port}
    argv, env = filled(nodes["processes"][rank], values)
    listed = env.get(PLATFORMS[nodes["platform"]].visible_variable)
    try:
        env |= visible_devices(nodes["platform"], nodes["devices"], listed)
    except RunError as problem:
        sys.exit(f"launch: error: {problem}")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if nodes["serves"]:
        argv = list(with_flag_value(argv, ["--port"], server_port))
        signal.signal(signal.SIGURG, lambda *_: sys.exit(0))  # options.DRAIN_SIGNAL
    # Output goes through srun, because appends from several machines to one file can overwrite each other.
    process, rest = Process(rank, tuple(argv), env), (folder, nodes["grace"], sys.stdout.fileno())
    shared_server = nodes["serves"] and len(nodes["processes"]) > 1
    job = ServerNode(process, head, *rest) if shared_server else LocalJob(process, *rest)
    try:
        while (code := job.poll()) is None:
            if lost := job.lost(ready=False):
                sys.exit(f"launch: error: {lost} died")
            time.sleep(TICK_SECONDS)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        job.stop()
    # A headless vLLM node exits with 0 when its workers die, and srun would let the rest run on.
    return (code if code >= 0 else 128 - code) or int(nodes["serves"])


if __name__ == "__main__":
    sys.exit(main(Path.cwd(), int(os.environ["SLURM_PROCID"]), *sys.argv[1:4]))
