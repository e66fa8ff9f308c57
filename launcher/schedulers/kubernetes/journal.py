"""The log of an applied run: the pods' lines, and the launcher's own."""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path

from launcher.schedulers import LOG_FILE


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path, self.lock = folder / LOG_FILE, threading.Lock()

    def write(self, text: str) -> None:
        with suppress(OSError), self.lock, self.path.open("ab") as log:
            log.write(text.encode(errors="replace"))

    def say(self, sentence: str) -> None:
        self.write(f"kubernetes: {sentence}\n")

    def announce(self, event: str, **fields: object) -> None:
        self.write(f"@launch {json.dumps({'event': event, **fields})}\n")

    def touch(self) -> None:
        """The launcher then does not take silence for a hang."""
        with suppress(OSError):
            os.utime(self.path)
