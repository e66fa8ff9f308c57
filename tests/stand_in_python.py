"""An interpreter whose engines are the quick, scriptable ones in tests/stand_in."""

import sys
from pathlib import Path

STAND_IN = Path(__file__).parent / "stand_in"
STAND_IN_RELEASES = {
    "vllm": "0.30.0",
    "vllm_omni": "0.30.0",
    "diffusers": "0.43.0",
    "accelerate": "1.12.0",
    "transformers": "5.14.0",
    "torch": "2.13.0",
    "vllm_router": "0.1.17",
    "nixl": "1.5.2",
}


def stand_in_python(site):
    """Made in that folder."""
    for name, release in STAND_IN_RELEASES.items():
        (site / f"{name}-{release}.dist-info").mkdir()
        (site / f"{name}-{release}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {release}\n")
    python = site / "python"
    python.write_text(
        f'#!/bin/sh\ngiven="$PYTHONPATH"\nexport PYTHONPATH="{site}"\n'
        f'[ "$1" = -c ] && exec "{sys.executable}" -S "$@"\n'
        f'[ "${{1##*/}}" = run_deep.py ] && exec "{sys.executable}" "{STAND_IN}/deep_worker.py" "$@"\n'
        # A pod finds the worker's modules on that path.
        '[ "$2" = torch.distributed.run ] && PYTHONPATH="$PYTHONPATH${given:+:$given}"\n'
        f'[ "$2" = torch.distributed.run ] && exec "{sys.executable}" "{STAND_IN}/worker.py" "$@"\n'
        f'case "$1 $2" in *vllm_router*) exec "{sys.executable}" "{STAND_IN}/router.py" "$@";; esac\n'
        f'exec "{sys.executable}" "{STAND_IN}/server.py" "$@"\n'
    )
    python.chmod(0o755)
    return python
