"""Speaks the diffusion worker's protocol without torch. FAULT and FAULT_SEED script what goes wrong."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

job = json.loads(Path("job.json").read_text())
fault = os.environ.get("FAULT", "")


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
    follows = any(word.startswith("--node-rank=") and word != "--node-rank=0" for word in sys.argv)
    for index in range(0 if follows else len(request["prompts"])):
        path = f"{request['output']}/{index:04d}.png"
        if fault != "no-file":
            Image.new("RGB", (16, 16), (request["seed"], 200 * wrong, index)).save(path)
        seconds = 1 / job["parallel"]["ulysses"] / job["parallel"]["ring"] ** 2
        say("output", request=number, prompt=index, path=path, seconds=seconds, seconds_per_step=0.1)
    say("done", request=number, peak_memory_gib=1.5)
journal(f"end {os.environ.get('CUDA_VISIBLE_DEVICES')} {time.time()}")
