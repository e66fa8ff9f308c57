"""The options of a wrapper, which end where the wrapped command begins."""

from collections.abc import Callable

Options = list[tuple[str, str]]


def split_options(words: list[str], takes_value: Callable[[str], bool]) -> tuple[Options, list[str]]:
    """Each leading option with its value ("" if none), as getopt reads them, and the words that follow."""
    options, position = [], 0
    while position < len(words) and words[position].startswith("-"):
        word = words[position]
        position += 1
        if word == "--":
            break
        name, equals, value = word.partition("=")
        if not word.startswith("--"):
            end = next((i for i in range(1, len(word)) if takes_value(f"-{word[i]}")), len(word) - 1)
            options += [(f"-{letter}", "") for letter in word[1:end]]
            name, equals, value = f"-{word[end]}", word[end + 1 :], word[end + 1 :].removeprefix("=")
        if not equals and takes_value(name):
            value = "".join(words[position : position + 1])
            position += 1
        options.append((name, value))
    return options, words[position:]


def values(options: Options, *names: str) -> list[str]:
    return [value for name, value in options if name in names]


def only(names: str) -> Callable[[str], bool]:
    return frozenset(names.split()).__contains__


def all_but(names: str) -> Callable[[str], bool]:
    switches = frozenset(names.split())
    return lambda name: name not in switches
