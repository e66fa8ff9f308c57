"""Prompts come in beside the config, so Hydra never parses them."""

from pathlib import Path

from launcher.config.schema import Config
from launcher.core.errors import UsageError

# A plain file within these is listed in the spec. Any other is read as the batch goes.
MOST_LISTED, MOST_LISTED_CHARACTERS = 10_000, 2**24


def gather_prompts(typed: list[str], file: Path | None) -> Config:
    if len(typed) > MOST_LISTED:
        raise UsageError(f"there are more prompts than the limit of {MOST_LISTED:,}. Use --prompt-file.")
    listed = _listed(file, MOST_LISTED - len(typed)) if file else []
    config: Config = {"prompts": (*typed, *(listed or ()))} if typed or listed else {}
    if file and listed is None:
        if file.is_fifo() or file.is_char_device():
            raise UsageError(
                f"{file} is a pipe, and these rows are read more than once. Save them to a file."
            )
        config["prompt_file"] = str(file.absolute())
    return config


def _listed(file: Path, most: int) -> list[str] | None:
    from launcher.facts.rows.files import is_plain, lines_of
    from launcher.facts.rows.table import is_header

    if not is_plain(file):
        return None
    listed, size = [], 0
    for prompt in filter(None, map(str.strip, lines_of(file))):
        listed.append(prompt)
        size += len(prompt)
        if len(listed) > most or size > MOST_LISTED_CHARACTERS or is_header(prompt):
            return None
    if not listed:
        raise UsageError(f"{file} holds no prompt")
    return listed
