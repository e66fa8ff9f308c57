"""A folder for one trial to run in, so that nothing is written into the user's."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from deep import sealed
from deep.trial import Question


def stand_in(question: Question, scratch: Path) -> Path:
    return scratch / "model" / (Path(question.model).name.strip(".") or "model")


def staged(question: Question, scratch: Path) -> Question:
    """In the fork: enter the launch's environment, and write the files that stand in for its own."""
    sealed.enter(question.env)
    model, here = stand_in(question, scratch), scratch / "run" / question.folder.lstrip("/")
    here.mkdir(parents=True)
    written = {here / name: text for name, text in question.files.items()}
    written |= {model / name: text for name, text in question.model_files.items()}
    for path, text in written.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    for part in {part for word in question.words for part in (word, *re.split(r'[=",]', word))}:
        _link(part, Path(question.folder), here)
    os.chdir(here)
    if not question.model_files:
        return question
    words = [_with_model(word, question.model, str(model)) for word in question.words]
    return replace(question, model=str(model), words=words)


def _link(text: str, real: Path, here: Path) -> None:
    """Let a relative path lead to what it does from the launch's own folder."""
    steps = Path(os.path.normpath(text)).parts
    ups = min(steps.count(".."), len(real.parts) - 1)
    with suppress(OSError, ValueError, IndexError):
        first = Path(*[".."] * ups, steps[steps.count("..")])
        if not first.is_absolute() and (real / first).exists():
            (here / first).symlink_to(real / first)


def _with_model(word: str, old: str, new: str) -> str:
    flag, equals, value = word.partition("=")
    if word == old or (word.startswith("-") and value == old):
        return f"{flag}={new}" if equals and word != old else new
    return word.replace(json.dumps(old), json.dumps(new))
