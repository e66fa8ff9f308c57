"""An engine's output on its way to the log: without secrets, and with its events whole."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any

from launcher.core.secrets import scrub_log
from launcher.schedulers import LOG_FILE

Event = dict[str, Any]
EVENT_START = re.compile(r"@launch (?=\{)")
# Never redacted: the launcher needs these fields intact, and they hold no text from the user.
PROTOCOL_FIELDS = ("event", "name", "path")
LONGEST_LINE = 2**20
LABEL_VARIABLE = "LAUNCH_LABEL"  # what stands before each line, where several processes share the log


def find_event(line: str) -> tuple[str, Event, str] | None:
    """The text before a line's event, the event, and the text after it."""
    if start := EVENT_START.search(line):
        with suppress(ValueError, RecursionError):
            event, end = json.JSONDecoder().raw_decode(line, start.end())
            if "event" in event:
                return line[: start.start()], event, line[end:]
    return None


def redacted(text: str) -> str:
    before, event, after = find_event(text) or (text, None, "")
    if event is None:
        return scrub_log(text)
    kept = {name: value if name in PROTOCOL_FIELDS else _scrubbed(value) for name, value in event.items()}
    return f"{scrub_log(before)}@launch {json.dumps(kept)}{scrub_log(after)}"


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _scrubbed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return scrub_log(value) if isinstance(value, str) else value


def write(text: str) -> None:
    if label := os.environ.get(LABEL_VARIABLE):
        text = re.sub(r"[^\r\n]+", lambda line: f"[{label}] {line[0]}", text)
    with suppress(OSError):  # a full disk must not block the engine
        _follow_the_log()
        os.write(1, text.encode(errors="surrogateescape"))


def _follow_the_log() -> None:
    """After another replica's crash the launcher sets the log aside, and begins a new one."""
    with suppress(FileNotFoundError):
        if S_ISREG((ours := os.fstat(1)).st_mode) and not os.path.samestat(ours, Path(LOG_FILE).stat()):
            with Path(LOG_FILE).open("ab") as log:
                os.dup2(log.fileno(), 1)


def announce(event: str, **fields: object) -> None:
    write(redacted(f"@launch {json.dumps({'event': event, **fields})}\n"))


def relay(source: int) -> None:
    for text in whole_lines(source):
        write("".join(map(redacted, re.split(f"(?={EVENT_START.pattern})", text))))


def whole_lines(source: int) -> Iterator[str]:
    """Several at a time, so that no secret is split. Progress bars end theirs with a return."""
    pending = b""
    while True:
        chunk = os.read(source, 65536)
        pending += chunk
        whole = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        cut = whole if chunk and len(pending) < LONGEST_LINE else len(pending)
        text, pending = pending[:cut].decode(errors="surrogateescape"), pending[cut:]
        if text:
            yield text
        if not chunk:
            return
