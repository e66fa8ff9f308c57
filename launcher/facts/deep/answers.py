"""Answers are kept in the user's cache folder, for as long as all that they rest on stays the same."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from launcher.core.call import cached_for_call
from launcher.core.engine_check import EngineCheck, Question
from launcher.core.files import write_atomically
from launcher.core.secrets import child_env, is_secret, scrub
from launcher.core.tables import WORKERS
from launcher.facts.deep.worker import Interpreter, NoAnswerError, keeping_workers, located

# Of the caller's own variables, those that an engine may read.
ENGINE_VARIABLES = re.compile(r"(VLLM|HF|TRANSFORMERS|DIFFUSERS|PYTHON|(PY)?TORCH|CUDA|ASCEND|[NH]CCL|LD)")
MOST_FILES_IN_A_FOLDER = 4096
MOST_ANSWERS = 10_000  # about 20 MB


class Kept(msgspec.Struct):
    answer: EngineCheck
    stamps: list[str]


def answer_to(interpreter: Interpreter, question: Question, model_config: object = None) -> EngineCheck:
    """`model_config` stands for a model that the engine fetches by its name."""
    file = _file(interpreter, question, model_config)
    try:
        with keeping_workers() as workers:
            workers.expected = [one for one in workers.expected if one != (interpreter, question)]
            if kept := _kept(file) or workers.from_afar.get(file):
                return kept
            answer = workers.put(interpreter, question)
    except (NoAnswerError, OSError) as problem:
        return EngineCheck(status="inconclusive", note=scrub(str(problem)))
    said = {name: scrub(getattr(answer, name)) for name in ("message", "note")}
    answer = replace(answer, left_out=tuple(map(scrub, answer.left_out)), **said)
    if interpreter.site.is_far:
        workers.from_afar[file] = answer
    elif answer.reads:  # the worker gives none for what may pass by itself, such as a hub that was away
        with suppress(OSError):
            _keep(file, Kept(answer, [_stamp(path) for path in answer.reads]))
    return answer


def expect(interpreter: Interpreter, question: Question, model_config: object = None) -> None:
    """Say that it will soon be asked, so that the worker can try several at once."""
    if not _kept(_file(interpreter, question, model_config)):
        with keeping_workers() as workers:
            workers.expected.append((interpreter, question))


def _file(interpreter: Interpreter, question: Question, model_config: object) -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches, "launch", "deep", f"{_key(interpreter, question, model_config)}.json")


def _kept(file: Path) -> EngineCheck | None:
    with suppress(OSError, msgspec.MsgspecError):
        kept = msgspec.json.decode(file.read_bytes(), type=Kept)
        if kept.stamps == [_stamp(path) for path in kept.answer.reads]:
            return kept.answer
    return None


def _keep(file: Path, kept: Kept) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, msgspec.json.encode(kept).decode())
    if len(files := list(file.parent.iterdir())) > MOST_ANSWERS:
        for old in sorted(files, key=lambda one: one.stat().st_mtime)[: MOST_ANSWERS // 10]:
            old.unlink()


def _key(interpreter: Interpreter, question: Question, model_config: object) -> str:
    env = {
        name: "" if is_secret(name, value) else value
        for name, value in child_env(question.env).items()
        if name in question.env or ENGINE_VARIABLES.match(name)
    }
    # Paths stand alone, after a name and =, or in JSON.
    parts = {part for word in question.words for part in (word, *re.split(r'[="]', word)) if part}
    named = {part: stamp for part in parts if (stamp := _contents(str(Path(question.folder, part))))}
    asked = replace(question, env=env, folder="")
    python, site = interpreter
    everything = (located(python), site, asked, named, model_config, _contents(str(WORKERS)))
    return hashlib.sha256(msgspec.json.encode(everything, order="sorted")).hexdigest()


def _stamp(path: str | Path) -> str:
    """Installing or removing a package changes the time of its folder."""
    try:
        found = Path(path).stat()
    except (OSError, ValueError):
        return ""
    return f"{path} {found.st_size} {found.st_mtime_ns}"


@cached_for_call
def _contents(path: str) -> list[str]:
    """Of a file, or of the files in a folder and in those right under it."""
    if not (own := _stamp(path)) or not Path(path).is_dir():
        return [own] * bool(own)
    files = (file for pattern in ("*.*", "[!_]*/*.*") for file in Path(path).glob(pattern))
    return sorted(_stamp(file) for file, _ in zip(files, range(MOST_FILES_IN_A_FOLDER), strict=False))
