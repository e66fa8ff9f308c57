"""Speaks the diffusion worker's protocol without torch. FAULT and FAULT_SEED script what goes wrong."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(next(word for word in sys.argv[1:] if word.endswith(".py"))).parent))
from batch.rows import items
from batch.saving import Made, save
from job_file import Request

job = json.loads(Path("job.json").read_text())
fault = os.environ.get("FAULT", "")
follows = any(word.startswith("--node-rank=") and word != "--node-rank=0" for word in sys.argv)


def say(event, **fields):
    print("@launch", json.dumps({"event": event, **fields}), flush=True)


def journal(line):
    if path := os.environ.get("JOURNAL"):
        with Path(path).open("a") as file:
            print(line, file=file)


journal(f"load {os.environ.get('CUDA_VISIBLE_DEVICES')} {time.time()}")
say("phase", name="loading weights")
print("token", os.environ.get("HF_TOKEN"))
journal(f"token {os.environ.get('HF_TOKEN')}")
if fault == "load":
    raise ValueError("the weights are broken")
if fault == "nothing":
    sys.exit()
if fault == "stubborn":  # a rank in a session of its own, deaf to TERM
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600) # rank"], start_new_session=True)
    say("phase", name="generating")
    time.sleep(600)
say("phase", name="generating")
for number, request in enumerate(job["requests"]):
    if str(request["seed"]) == os.environ.get("FAULT_SEED"):
        if fault == "crash":
            raise ValueError("this seed is cursed")
        time.sleep(600)
    time.sleep(float(os.environ.get("SECONDS_EACH", 0)))
    journal(f"request {job['parallel']['ulysses']} {request['seed']}")
    Path(request["output"]).mkdir(parents=True, exist_ok=True)
    wrong = fault == "wrong-ring" and job["parallel"]["ring"] > 1
    for item in () if follows else items(Request(**request)):
        row, png = item.row, io.BytesIO()
        where = {"request": number, "prompt": item.prompt_number, "item": item.number}
        if fault == "rows":
            journal(f"item {item.number}")
        if fault == "rows" and row.prompt in ("fails", "crashes") and not Path("mended").exists():
            say(
                "row_failed",
                **where,
                label=item.label,
                reason=f"it {row.prompt}",
                fatal=row.prompt == "crashes",
            )
            if row.prompt == "crashes":
                sys.exit(1)
            continue
        time.sleep(float(os.environ.get("SECONDS_AN_ITEM", 0)))
        picture = Image.open(row.media[0]) if row.media else None
        (picture or Image.new("RGB", (16, 16), (row.seed, 200 * wrong, item.prompt_number))).save(png, "PNG")
        seconds = 1 / job["parallel"]["ulysses"] / job["parallel"]["ring"] ** 2
        measures = {
            "replica": item.number % job["parallel"]["dp"],
            "seconds": seconds,
            "seconds_per_step": 0.1,
        }
        settings = {name: value for name, value in vars(row).items() if value is not None and name != "media"}
        files = [b"" if fault == "no-file" else png.getvalue()] * (row.frames or 1)
        save(number, Request(**request), Made(item, "png", files, settings, measures))
    if not follows:  # as in the real worker, only rank 0 ends a request
        say("done", request=number, peak_memory_gib=1.5)
journal(f"end {os.environ.get('CUDA_VISIBLE_DEVICES')} {time.time()}")
