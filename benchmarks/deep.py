"""The cost of --deep, with the vLLM 0.35 that `make test-engines` installs."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from measure import Cost, costs, launch, report

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".engines/vllm-0.35/bin/python"
MODELS = {"SmolLM2": ("smollm2", "smollm2-135m", 1), "DeepSeek-R1": ("deepseek-r1", "deepseek-r1", 8)}
# The engine's import and config validation alone, by the tests' own pretence. It keeps what it learnt of an
# architecture in its cache, so this is its quickest.
BARE = """
import sys
sys.path.insert(0, sys.argv[1])
import pretend_cuda
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.cli.serve import FlexibleArgumentParser, make_arg_parser
from vllm.platforms.cuda import NonNvmlCudaPlatform
pretend_cuda.become(type("Platform", (pretend_cuda.PretendDevices, NonNvmlCudaPlatform), {}))
AsyncEngineArgs.from_cli_args(make_arg_parser(FlexibleArgumentParser()).parse_args(sys.argv[2:])).create_engine_config()
"""


def deep(model: str, tp: int | str, more: str = "") -> list[str]:
    given = f"model={model} platform=cuda platform.device=H200 parallel.tp={tp} engine.python={PYTHON}"
    return launch(f"{given} --dry-run --deep {more}")


def uncached(argv: list[str]) -> list[str]:
    return ["sh", "-c", 'rm -rf "$XDG_CACHE_HOME/launch"; exec "$@"', "sh", *argv]


def peak_gib(argv: list[str]) -> float:
    """Of all its processes together. Forks share most of their pages, and each page counts once."""
    process, peak = psutil.Popen(argv, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(True)]))
        time.sleep(0.1)
    return peak / 2**30


def ratio(found: dict[str, Cost], one: str, other: str) -> float:
    return found[one].seconds / found[other].seconds


if not PYTHON.exists():
    sys.exit("run `python scripts/install_engines.py vllm-0.35` first")
with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(XDG_CACHE_HOME=scratch, VLLM_CACHE_ROOT=scratch, HF_HUB_OFFLINE="1")
    commands, targets = {}, {}
    for name, (preset, config, tp) in MODELS.items():
        (folder := Path(scratch, preset)).mkdir()
        shutil.copy(ROOT / f"conf/tables/models/{config}.json", folder / "config.json")
        bare = [str(PYTHON), "-c", BARE, str(ROOT / "tests/engines/rig"), f"--model={folder}", f"-tp={tp}"]
        commands |= {f"{name}, bare": bare, f"{name}, deep": uncached(deep(preset, tp))}
        points = "-m +engine.args.max-num-seqs=range(100,120)"
        commands[f"{name}, 20 points"] = uncached(deep(preset, tp, points))
    found = costs(commands, rounds=3)
    for name, (preset, _, tp) in MODELS.items():
        targets[f"{name}: deep / bare"] = ratio(found, f"{name}, deep", f"{name}, bare"), 1.5
        targets[f"{name}: 20 points / one"] = ratio(found, f"{name}, 20 points", f"{name}, deep"), 3
        targets[f"{name}: GiB"] = peak_gib(uncached(deep(preset, tp))), 3
    again = deep("deepseek-r1", 8)
    found = costs({"cached": again, "dry run": [word for word in again if word != "--deep"]}, rounds=9)
    report(targets | {"a cached answer / a dry run": (ratio(found, "cached", "dry run"), 2)})
