"""What a word processor or a Chinese keyboard did to a command. A shell passes all of it on."""

import re
import unicodedata

from msgspec.structs import replace

from launcher.config.edit import value_at, with_value
from launcher.config.schema import Config
from launcher.core.command import BROKEN, MISREAD, Command, PastedCommand
from launcher.core.secrets import is_secret
from launcher.facts.folders import exists

QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\uff02\uff07"
INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
PLAIN = str.maketrans(DASHES + "\u3002", "-" * len(DASHES) + ".", QUOTES + INVISIBLE + "'\"")
DAMAGE = re.compile(f"[{QUOTES}{INVISIBLE}{DASHES}\u00a0\u3000\u3002\uff01-\uff5e]")
FREE_TEXT = re.compile(r"prompt|template")


def with_damage_named(
    config: Config, details: PastedCommand, command: Command
) -> tuple[Config, PastedCommand]:
    """The model that was meant is judged, so that every finding comes at once."""
    problems = [*details.problems, *(note for note in details.notes if BROKEN in note)]
    slips = [note for note in details.notes if MISREAD in note]
    notes = tuple(note for note in details.notes if note not in (*problems, *slips))
    model = str(value_at(config, "model.path") or "")
    if model and (meant := _meant(model)) != model and not exists(command.folder / model):
        problems.append(
            f"the model's name reaches the engine with {_named(model)} in it, so {meant} is not found"
        )
        config = with_value(config, "model.path", meant)
    flag = ""
    for word in command.argv:
        flag = word.partition("=")[0] if word.startswith("-") else flag
        if _is_damaged(word) and word.rpartition("=")[2] != model and not FREE_TEXT.search(flag):
            slips.append(
                f"line {command.line} has {_named(word)}, which a shell passes on as part of the word"
            )
    for name, value in command.env.items():
        if _is_damaged(value):
            what = "a typographic character" if is_secret(name) else _named(value)
            slips.append(f"{name} has {what} in its value, where a shell leaves it")
    return config, replace(
        details, notes=notes, problems=tuple(problems), slips=tuple(dict.fromkeys(slips))[:8]
    )


def _meant(text: str) -> str:
    """Text that is not ASCII beneath its damage, such as a Chinese folder name, is meant as it is."""
    plain = unicodedata.normalize("NFKC", text).translate(PLAIN).strip()
    wrapped = text[0] in QUOTES + "'\"" and len(text) > 2
    if plain.isascii() and plain and (wrapped or DAMAGE.search(text)):
        return plain
    return text.strip(QUOTES + INVISIBLE) or text


def _is_damaged(text: str) -> bool:
    return bool(DAMAGE.search(text)) and _meant(text) != text


def _named(text: str) -> str:
    if not (found := DAMAGE.search(text)):
        return "its quotes"
    kind = "a curly quote" if found[0] in QUOTES else f"a {unicodedata.name(found[0]).lower()}"
    return f"{kind.replace('a e', 'an e', 1)} (U+{ord(found[0]):04X})"
