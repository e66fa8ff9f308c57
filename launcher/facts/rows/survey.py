"""One pass over a prompt file: its size, its kinds of row and its faults, in a few bytes a row."""

import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.facts.media import media_kind
from launcher.facts.rows.cells import COMMENT, SUFFIX, Row, quoted
from launcher.facts.rows.files import read_rows

ROWS_FILE = "rows.jsonl"  # a run folder's copy
MOST_ROWS = 1_000_000
MOST_REASONS, MOST_KINDS = 1000, 100
OTHER_REASONS = "more faults, which are explained once those above are mended"
BUCKETS = 256


class Kind(NamedTuple):
    """Rows that differ only in their text, seed, name and the content of their media."""

    first: Row
    numbers: "array[int]"


@dataclass
class Survey:
    count: int = 0
    kinds: dict[object, Kind] = field(default_factory=dict)
    faults: dict[str, "array[int]"] = field(default_factory=lambda: defaultdict(partial(array, "I")))
    lost_media: "array[int]" = field(default_factory=partial(array, "I"))  # rows of a run folder's copy
    ignored: list[str] = field(default_factory=list)  # unknown columns

    def fault(self, number: int, reason: str) -> None:
        has_room = reason in self.faults or len(self.faults) < MOST_REASONS
        self.faults[reason if has_room else OTHER_REASONS].append(number)


def stem_of(row: Row, prompt_number: int) -> str:
    return SUFFIX.sub("", row.name) if row.name else f"{prompt_number:04d}"


def suffix_of(row: Row) -> str | None:
    """The format that its name asks for."""
    found = row.name and SUFFIX.search(row.name)
    return found[1].lower().replace("jpeg", "jpg") if found else None


@cached_for_call
def surveyed(path: Path, typed: int, pod_folders: tuple[str, ...]) -> Survey:
    """`typed` prompts come before the rows. Media within `pod_folders` cannot be read from here."""
    found, ignored, has_names = Survey(), set[str](), False
    kind_of = lru_cache(4096)(
        lambda one: Path(one).suffix if is_within(pod_folders, one) else media_kind(one)
    )
    # Taking a row out of that copy would renumber the outputs, and the row may be done already.
    is_copy = path.name == ROWS_FILE and (path.parent / "run.json").is_file()
    for number, row, faults in read_rows(path, ignored):
        if row:
            found.count += 1
            has_names = has_names or row.name is not None
            media = []
            for one in row.media or ():
                try:
                    media.append(kind_of(one))
                except UsageError as problem:
                    if is_copy:
                        found.lost_media.append(number)
                    else:
                        faults.append(f"media {problem}")
            if len(media) == len(row.media or ()):
                key = _kind_key(row, media, len(found.kinds) >= MOST_KINDS)
                if key not in found.kinds:
                    found.kinds[key] = Kind(row, array("I"))
                found.kinds[key].numbers.append(number)
        for fault in faults:
            found.fault(number, fault)
        if typed + found.count > MOST_ROWS:
            raise UsageError(f"{path} has more prompts than the limit of {MOST_ROWS:,}")
    if not (found.count or found.faults):
        raise UsageError(f"{path} holds no prompt")
    if has_names:
        _find_namesakes(path, typed, found)
    found.ignored = sorted(column for column in ignored if not column.startswith(COMMENT))
    return found


def is_within(folders: tuple[str, ...], path: str) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in folders)


def _kind_key(row: Row, media: list[str], coarse: bool) -> object:
    """Past MOST_KINDS, steps and guidance count only as far as they switch something on or off."""
    steps, guidance = row.steps, row.guidance
    if coarse:
        steps, guidance = steps and 1, guidance and (2 if guidance > 1 else 1)
    sizes = (row.height, row.width, row.frames)
    return coarse, sizes, steps, guidance, row.negative_prompt is None, row.name and suffix_of(row), *media


def _stems(path: Path, typed: int) -> Iterator[tuple[int, str]]:
    """As a disk that ignores case would compare them. A typed prompt has no row, so it has 0."""
    yield from ((0, f"{number:04d}") for number in range(typed))
    rows = ((number, row) for number, row, _ in read_rows(path, set()) if row)
    for prompt_number, (number, row) in enumerate(rows, typed):
        yield number, unicodedata.normalize("NFC", stem_of(row, prompt_number)).casefold()


def _find_namesakes(path: Path, typed: int, found: Survey) -> None:
    """A million names would take 100 MB, so their hashes are compared first."""
    buckets = [array("q") for _ in range(BUCKETS)]
    for _, stem in _stems(path, typed):
        buckets[hash(stem) % BUCKETS].append(hash(stem))
    repeated = {code for bucket in buckets for code, times in Counter(bucket).items() if times > 1}
    firsts: dict[str, int] = {}
    for number, stem in _stems(path, typed) if repeated else ():
        if hash(stem) in repeated and (first := firsts.setdefault(stem, number)) != number:
            other = f"row {first}" if first else "a --prompt"
            found.fault(number, f"its output would have the name {quoted(stem)}, like that of {other}")
