"""For many_jobs.py: the diffusers worker, and how far its private memory grew while it loaded."""

import gc
import os
import re
import threading
from pathlib import Path
from unittest import mock

import run_diffusers


def private_bytes():
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def run(job):
    gc.collect()
    seen, loaded, place = [private_bytes()], threading.Event(), run_diffusers.place

    def watch():
        while not loaded.wait(0.005):
            seen.append(private_bytes())

    def place_and_report(pipeline, *arguments):
        place(pipeline, *arguments)
        loaded.set()
        Path(f"private.{os.environ['RANK']}").write_text(str(max(*seen, private_bytes()) - seen[0]))
        cut = [name for name, part in pipeline.components.items() if hasattr(part, "cuts")]
        Path(f"split.{os.environ['RANK']}").write_text(" ".join(sorted(cut)))

    threading.Thread(target=watch, daemon=True).start()
    with mock.patch.object(run_diffusers, "place", place_and_report):
        run_diffusers.run(job)
