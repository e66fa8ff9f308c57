"""Where the words of one simple command begin and end.

The syntax tree gives a script's structure, but is loose inside commands: it splits a word at a line
continuation, and takes the arguments after a redirection for file names.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product

from launcher.pasted.shell.state import Budget

OPENING = re.compile(r"""\\.|\$'|\$[({]|['"`(]""", re.S)
INSIDE_QUOTES = re.compile(r"\\.|\$[({]|`", re.S)
FLAT = {
    "'": re.compile(r"[^']*'"),
    "$'": re.compile(r"(?:[^'\\]|\\.)*'", re.S),
    "`": re.compile(r"(?:[^`\\]|\\.)*`", re.S),
}
CLOSING = {'"': '"', "(": ")", "$(": ")", "${": "}"}
BETWEEN_WORDS = re.compile(r"(?:[ \t\n]|\\\n|#[^\n]*)*")
PLAIN = re.compile(r"""[^ \t\n\\$'"`()}]+|.""", re.S)
BRACES = re.compile(r"\{(?:(-?\d{1,9})\.\.(-?\d{1,9})|[^{},]*,[^{}]*)\}")


class UnclosedError(Exception):
    """A quote or bracket that never ends."""


def construct_end(text: str, start: int, quoted: bool = False) -> int:
    """The end of the quotation, substitution, escape or run of plain text that begins at `start`."""
    opening = (INSIDE_QUOTES if quoted else OPENING).match(text, start)
    if not opening:
        plain = PLAIN.match(text, start)
        return plain.end() if plain else start
    mark, position = opening[0], opening.end()
    if mark in FLAT:
        if rest := FLAT[mark].match(text, position):
            return rest.end()
        raise UnclosedError(mark)
    while mark in CLOSING:
        if position >= len(text):
            raise UnclosedError(mark)
        if text[position] == CLOSING[mark]:
            return position + 1
        if mark.endswith("(") and text[position] in " \t\n":
            position = _next_word(text, position)
        else:
            position = construct_end(
                text, position, mark == '"' or (quoted and text[position] == "'" and mark == "${")
            )
    return position


def constructs(text: str, quoted: bool = False) -> Iterator[str]:
    position = 0
    while position < len(text):
        end = construct_end(text, position, quoted)
        yield text[position:end]
        position = end


def raw_words(text: str) -> list[str]:
    """The words as typed, quotes and all."""
    words, position = [], 0
    while (start := _next_word(text, position)) < len(text):
        position = start
        while position < len(text) and text[position] not in " \t\n":
            position = construct_end(text, position)
        words.append(text[start:position].removesuffix("\\\n"))
    return words


def _next_word(text: str, position: int) -> int:
    gap = BETWEEN_WORDS.match(text, position)
    return gap.end() if gap else position


def with_braces_expanded(word: str, budget: Budget) -> list[str]:
    """`gpu{0..1}` and `{a,b}`, as the shell does before anything else: also to JSON left without quotes."""
    if "{" not in word:
        return [word]
    bare = "".join("_" * len(part) if OPENING.match(part) else part for part in constructs(word))
    choices, done, count = [], 0, 1
    for braces in BRACES.finditer(bare):
        if braces[1]:
            first, last = int(braces[1]), int(braces[2])
            budget.spend(abs(last - first) * len(word))
            step = 1 if last >= first else -1
            options = [str(number) for number in range(first, last + step, step)]
        else:
            cuts = [i for i in range(braces.start(), braces.end()) if bare[i] in "{,}"]
            options = [word[left + 1 : right] for left, right in pairwise(cuts)]
        choices += [[word[done : braces.start()]], options]
        done, count = braces.end(), count * len(options)
        budget.spend(count * len(word))
    return ["".join(parts) + word[done:] for parts in product(*choices)]
