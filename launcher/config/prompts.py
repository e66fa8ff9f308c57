"""Prompts come in beside the config, so Hydra never parses them."""

from pathlib import Path

from launcher.core.errors import UsageError
from launcher.core.files import read_text

MAX_PROMPTS = 10_000


def gather_prompts(typed: list[str], file: Path | None) -> tuple[str, ...]:
    listed = [line.strip() for line in read_text(file).split("\n") if line.strip()] if file else []
    if file and not listed:
        raise UsageError(f"{file} holds no prompt")
    if len(typed) + len(listed) > MAX_PROMPTS:
        raise UsageError(f"there are more prompts than the limit of {MAX_PROMPTS:,}")
    return (*typed, *listed)
