"""A chat message with its input files inside, so that the server needs no shared disk."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from launcher.core.errors import UsageError
from launcher.facts.media import media_type
from launcher.runs.serving.client import Content, Refused


def with_media(prompt: str, media: Sequence[str]) -> Content:
    return [*map(_part, media), {"type": "text", "text": prompt}] if media else prompt


def _part(path: str) -> dict[str, Any]:
    try:
        mime, content = media_type(path), b64encode(Path(path).read_bytes()).decode()
    except (UsageError, OSError) as problem:  # it has changed since the check
        raise Refused(str(problem)) from None
    kind = f"{mime.partition('/')[0]}_url"
    return {"type": kind, kind: {"url": f"data:{mime};base64,{content}"}}
