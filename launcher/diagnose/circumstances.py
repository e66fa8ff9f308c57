"""Where an error was raised, and what the engine was doing then."""

import re

from launcher.core.tables import table
from launcher.diagnose.scan import Hit
from launcher.facts.failures import Phase

FRAME = re.compile(r'File "(?:[^"]*-packages/)?([^"]{1,300})", line (\d+), in (\S+)')
LONGEST_GAP = 8  # lines of code and markers between two frames


def stack_of(hit: Hit) -> str:
    """The frames above an exception, innermost first."""
    frames, gap = [], 0
    for line in hit.preceding():
        if line.text.endswith("Traceback (most recent call last):") or gap > LONGEST_GAP:
            break
        if frame := FRAME.search(line.text):
            frames.append("{}:{} in {}".format(*frame.groups()))
        gap = 0 if frame else gap + 1
    return "\n".join(frames)


def phase_of(hit: Hit, stack: str) -> Phase | None:
    phases: dict[Phase, dict[str, str]] = table("failure_phases")
    for phase, signs in phases.items():
        if re.search(rf"(?m) in ({signs['functions']})$", stack):
            return phase
    log = hit.before().decode(errors="replace") + hit.line.text
    entered = [
        (found.start(), phase)
        for phase, signs in phases.items()
        for found in re.finditer(signs["progress"], log)
    ]
    return max(entered)[1] if entered else None
