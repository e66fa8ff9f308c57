"""Where a plan runs: on this machine, on Slurm or on Kubernetes.

Import nothing here: every engine waits for its guardian, which loads this package first.
"""

LOG_FILE = "log.txt"
INDEX_FILE = "index.jsonl"  # of the outputs
SWEEP_RECORD = "sweep.json"
