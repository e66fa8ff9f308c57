"""Peak memory and time of `launch diagnose` as a log grows: python benchmarks/diagnose_log.py [MB ...]

Each log is a real healthy server's, repeated, and then a real failure. It goes through a pipe, so no disk
is needed. The benchmark fails if the cause is missed, or if the largest log needs 10% more memory.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

LOGS = Path(__file__).resolve().parent.parent / "tests/diagnose/logs"
ALLOWED_GROWTH = 1.1


def measure(megabytes: int) -> float:
    healthy = (LOGS / "healthy-vllm.log").read_bytes()
    request = b'(APIServer pid=7) INFO:     127.0.0.1:4242 - "POST /v1/completions HTTP/1.1" 200 OK\n'
    block = healthy + request * ((10**6 - len(healthy)) // len(request))
    argv = [str(Path(sys.executable).with_name("launch")), "diagnose", "-", "--json"]
    began = time.perf_counter()
    child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.stdin and child.stdout
    with child.stdin as log:
        log.writelines([block] * megabytes)
        log.write((LOGS / "torchrun-shape.log").read_bytes())
    cause = json.load(child.stdout)["findings"][0]
    peak = os.wait4(child.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{megabytes:6} MB: {time.perf_counter() - began:5.1f} s, peak {peak:.0f} MiB, line {cause['line']:,}"
    )
    if "cannot be multiplied" not in cause["message"]:
        sys.exit(f"the wrong cause was named: {cause['message']}")
    return peak


if __name__ == "__main__":
    peaks = [measure(int(size)) for size in sys.argv[1:] or (10, 1000)]
    if peaks[-1] > ALLOWED_GROWTH * peaks[0]:
        sys.exit("memory grows with the log")
