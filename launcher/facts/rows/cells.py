"""A row's columns, and the values that people and spreadsheets write in them."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from launcher.facts.media import MOST_FILES

COMMENT = "#"  # starts the name of a column that is the user's own
SUFFIX = re.compile(r"\.(png|jpe?g|webp|mp4)$", re.IGNORECASE)
LONGEST_NAME = 200  # in bytes. It leaves room for a variation, a frame and a draft's ending
SHEET_ERRORS = {"#NAME?", "#REF!", "#N/A", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"}
OTHER_TOOLS = {
    "negative_prompt": ("negative", "neg_prompt", "neg"),
    "steps": ("num_inference_steps", "inference_steps", "num_steps"),
    "guidance": ("guidance_scale", "cfg", "cfg_scale", "true_cfg_scale"),
    "frames": ("num_frames",),
    "media": ("image", "images", "image_path", "input_image", "init_image"),
    "name": ("filename", "file_name", "output_name"),
    "width": ("size", "resolution"),
}


class Row(Struct, omit_defaults=True, gc=False):
    """None leaves a setting to the launch."""

    prompt: str
    negative_prompt: str | None = None
    seed: int | None = None
    height: int | None = None
    width: int | None = None
    steps: int | None = None
    guidance: float | None = None
    frames: int | None = None
    media: tuple[str, ...] | None = None
    name: str | None = None


COLUMNS = Row.__struct_fields__


def quoted(value: object) -> str:
    return repr(value[:60]) if isinstance(value, str) else str(value)[:60]


@lru_cache(1024)
def column_named(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", heading).strip("\ufeff \t\n").lower())


@lru_cache(1024)
def meant_by(column: str) -> str | None:
    """The known column that an unknown one is probably meant to be."""
    other = [known for known, names in OTHER_TOOLS.items() if column in names]
    unit_left_out = [known for known in COLUMNS if column.startswith((f"{known}(", f"{known}_("))]
    near = other or unit_left_out or get_close_matches(column, COLUMNS, 1, 0.75)
    return near[0] if near and not column.startswith(COMMENT) else None


def misnamed(column: str) -> str:
    fix = (
        "Use the columns width and height"
        if column in OTHER_TOOLS["width"]
        else f"Name it {meant_by(column)}"
    )
    return f"there is no column {quoted(column)}. {fix}, or write {COMMENT}{column} to skip it"


def _text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("is not text")
    if value in SHEET_ERRORS:
        raise ValueError("is a spreadsheet's error. Start text that looks like a formula with '")
    return value


def _whole(least: int, most: int, value: Any) -> int:
    if isinstance(value, str):
        value = int(value) if value.isdecimal() and len(value) < 30 else _written_whole(value)
    elif isinstance(value, float) and value.is_integer():
        if value > 2**53:
            raise ValueError("has lost digits. Write it without a point or an exponent")
        value = int(value)
    if type(value) is not int:
        raise ValueError("is not a whole number")
    if not least <= value <= most:
        raise ValueError(f"is not between {least} and {most:,}")
    return value


def _written_whole(text: str) -> int | None:
    text = unicodedata.normalize("NFKC", text).removeprefix("'")
    if re.fullmatch(r"[\d.,]+e[+-]?\d+", text, re.IGNORECASE):
        raise ValueError("may have lost digits. Format the column as text, and enter the number in full")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        raise ValueError(f"may be {text[:-4]} or {text[:-4]}000. Write it without a separator")
    if found := re.fullmatch(r"([+-]?\d{1,30})([.,]0*)?", text):
        return int(found[1])
    grouped = re.fullmatch(r"([1-9]\d{0,2}([., '])\d{3}(?:\2\d{3}){0,8})((?!\2)[.,]0+)?", text)
    return int(grouped[1].replace(grouped[2], "")) if grouped else None


def _guidance(value: Any) -> float:
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).replace(",", ".")
        value = float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) else None
    if type(value) not in (int, float):
        raise ValueError("is not a number")
    if not 0 <= value <= 1000:
        raise ValueError("is not between 0 and 1,000")
    return float(value)


def _name(value: Any) -> str:
    name = _text(str(value) if type(value) is int else value).strip()
    if re.search(r"[/\\]", name):
        raise ValueError("names a folder, but every output goes into outputs/")
    if re.search(r"^\.|[\0-\x1f\x7f]", name):
        raise ValueError("starts with a dot, or holds a line break or a control character")
    if len(name.encode()) > LONGEST_NAME:
        raise ValueError(f"is longer than {LONGEST_NAME} bytes")
    return name


def _media(value: Any, folder: str) -> tuple[str, ...]:
    def found(name: str) -> str:
        path = os.path.join(folder, os.path.expanduser(name.strip()))  # noqa: PTH111, PTH118 - far quicker
        return path.replace("\\", "/") if "\\" in path and not os.path.lexists(path) else path

    if not isinstance(value, list):
        value = [value] if os.path.lexists(found(_text(value))) else re.split(r"[;|,\n]", value)
    if len(value) > MOST_FILES:
        raise ValueError(f"has more than the limit of {MOST_FILES} files")
    return tuple(found(one) for one in map(_text, value) if one.strip())


READERS: dict[str, Callable[[Any], Any]] = {
    "prompt": _text,
    "negative_prompt": _text,
    "seed": partial(_whole, 0, 2**63 - 1),
    "height": partial(_whole, 1, 16384),
    "width": partial(_whole, 1, 16384),
    "steps": partial(_whole, 1, 1000),
    "guidance": _guidance,
    "frames": partial(_whole, 1, 10_000),
    "name": _name,
}


def row_of(cells: Mapping[str, Any], folder: str) -> tuple[Row, list[str]]:
    """What could be read of the known columns, and the faults. An empty cell sets nothing."""
    values: dict[str, Any] = {"prompt": ""}
    faults = []
    for column, value in cells.items():
        if value is None or value == [] or (isinstance(value, str) and not value.strip()):
            continue
        try:
            values[column] = _media(value, folder) if column == "media" else READERS[column](value)
        except ValueError as problem:
            faults.append(f"{column} {quoted(value)} {problem}")
    if not values["prompt"] and not any(fault.startswith("prompt ") for fault in faults):
        faults.append("it has no prompt")
    return Row(**values), faults
