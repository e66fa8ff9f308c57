"""An engine that starts at once, and fails as its variables say. Each is `FAULT` or `FAULT@WORD`.

With a word, only a command that holds it fails. TOY_NOTES names a file with a line for each import and start.
"""

import functools
import os
import signal
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import psutil

AT_IMPORT = os.environ.get("VLLM_TOY_AT_IMPORT")


def note(text):
    with Path(os.environ["TOY_NOTES"]).open("a") as notes:
        print(text, file=notes)


@functools.cache
def has_kernels():
    return find_spec("toy_kernels") is not None


def pick_kernel():
    reasons = []
    if not has_kernels():
        reasons.append("no kernels")
    refuse_for(", ".join(reasons))


def refuse_for(reason):
    raise ValueError(f"no kernel fits: {reason}")


fast_kernel = None


def find_kernel():
    global fast_kernel
    fast_kernel = print if has_kernels() else None


def missing():
    """Takes the place of a kernel."""
    raise RuntimeError("the fast kernel is out of date")


def run_kernel():
    find_kernel()
    if fast_kernel is None:
        return missing()
    return fast_kernel()


def check_swap():
    if psutil.virtual_memory().total < 2**40:
        raise ValueError("too little memory for the swap space")


def check_heads(heads):
    fast = has_kernels()
    print(fast)
    if heads % 2:
        raise ValueError(f"{heads} heads cannot be paired")


def fail(fault, question):
    if fault == "raise":
        check_heads(7)
    elif fault == "assert":
        assert question.model == "another model"
    elif fault == "crash":
        {}["rope_theta"]
    elif fault == "import":
        __import__("toy_kernels")
    elif fault == "probe":
        has_kernels()  # so the answer that decides comes from the cache
        pick_kernel()
    elif fault == "placeholder":
        run_kernel()
    elif fault == "swap":
        check_swap()
    elif fault == "compile":
        subprocess.run(["ninja", "-C", "kernels"], check=True)
    elif fault == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif fault == "old-chip" and question.device["capability"] >= 9:
        raise ValueError("not on this chip")
    elif fault == "leak":
        raise ValueError(f"bad token {os.environ['HF_TOKEN']}")
    elif fault == "hang":
        note(f"pids {os.getppid()} {os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
        time.sleep(600)
    elif fault == "files":
        note(f"read {[Path(word).read_text() for word in question.words if word.endswith('.txt')]}")
        Path("left-behind").touch()
    elif fault == "look":
        with socket.socket() as server:
            server.bind(("127.0.0.1", int(question.words[question.words.index("--port") + 1])))
        show = "import os; print(repr(os.environ['CUDA_VISIBLE_DEVICES']))"
        os.environ["CUDA_VISIBLE_DEVICES"] = "3"
        note(f"driver sees {subprocess.check_output([sys.executable, '-c', show], text=True).strip()}")
        note(f"variables {os.environ.get('LD_PRELOAD')} {os.environ.get('VLLM_SWITCH')}")


def start(question, trial):
    note(f"start {' '.join(question.words[1:])}")
    command = " ".join(question.words)
    trial.passes("parser", "config")
    fault, _, word = os.environ.get("TOY_FAULT", "").partition("@")
    if word in command:
        fail(fault, question)
    words = question.words
    ranks = int(words[words.index("--tensor-parallel-size") + 1]) if "--tensor-parallel-size" in words else 1
    trial.weights["rank 0"] = int(float(os.environ.get("TOY_GIB", 15)) * 2**30 / ranks)
    trial.passes("model")
