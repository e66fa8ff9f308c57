"""Runs workers/run_deep.py, with the examiner beside this file in place of vLLM's."""

import runpy
import sys
from pathlib import Path

TOYS = Path(__file__).with_name("examiner")
sys.argv.pop(0)
sys.path[:1] = [str(Path(sys.argv[0]).parent), str(TOYS)]
__import__("deep").__path__.insert(0, str(TOYS))
runpy.run_path(sys.argv[0], run_name="__main__")
