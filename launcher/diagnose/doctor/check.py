"""One line of the doctor's screen."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "note", "warning", "error"]


class Check(Struct, frozen=True):
    """An error means that something is broken. What is merely not installed is a note."""

    section: str
    name: str
    status: Status
    detail: str
    fix: str = ""
