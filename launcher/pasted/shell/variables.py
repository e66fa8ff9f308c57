"""Assignments, and the built-in commands that change only the shell's own state."""

import re
from dataclasses import replace

from launcher.pasted.shell.conditions import whole_number
from launcher.pasted.shell.expansion import NAME, Expander
from launcher.pasted.shell.state import GAP, State, Value, unknown
from launcher.pasted.shell.words import raw_words

ASSIGNMENT = re.compile(rf"({NAME})(\[[^\]]*\])?(\+?)=(.*)", re.S)
DECLARING = frozenset({"export", "declare", "typeset", "local", "readonly"})
READING = frozenset({"read", "mapfile", "readarray", "getopts", "let"})
JUMPS = frozenset({"exit", "return", "break", "continue"})


def assigned(word: str, expander: Expander) -> tuple[str, Value] | None:
    """The variable that a word such as `A+=(x y)` sets, and its new value."""
    if not (assignment := ASSIGNMENT.fullmatch(word)):
        return None
    name, index, adds, typed = assignment.groups("")
    is_array = typed.startswith("(") and typed.endswith(")")
    if index or (is_array and re.search(r"\[[^\]\[]*\]=", typed)):
        return name, unknown(f"${name} is set by index, which was not followed")
    expander.notes = {}
    if is_array:
        before = expander.fields(f'"${{{name}[@]}}"') if adds and name in expander.state.variables else []
        items = before + [field for item in raw_words(typed[1:-1]) for field in expander.fields(item)]
    else:
        items = [(expander.text(f"${name}") if adds else "") + expander.text(typed)]
    return name, Value(tuple(items), tuple(expander.notes))


def declare(words: list[str], expander: Expander) -> None:
    """`export` and its kin, whose assignments are not split into words."""
    state = expander.state
    letters = "".join(word[1:] for word in words if word.startswith("-"))
    export = words[0] == "export" or "x" in letters
    for word in words[1:]:
        if setting := assigned(word, expander):
            state.assign(*setting, export=export)
            continue
        for field in expander.fields(word):
            name, equals, text = field.partition("=")
            if GAP in name:
                state.place = state.place.with_unread_env(
                    f"line {expander.line} sets variables that could not be read"
                )
            elif equals:
                state.assign(name, Value((text,), tuple(expander.notes)), export)
            elif export:
                state.exported = state.exported - {name} if "n" in letters else state.exported | {name}
            elif re.fullmatch(NAME, name):
                state.assign(name, Value(()))


def forget(names: list[str], state: State, line: int) -> None:
    for name in names:
        state.assign(name, unknown(f"${name} gets its value at line {line}, only when the script runs"))


def run_builtin(argv: list[str], state: State, line: int) -> bool:
    """Whether the command was one of these."""
    name, operands = argv[0], [word for word in argv[1:] if not word.startswith("-")]
    if name in ("cd", "pushd", "popd"):
        state.place = state.place.in_folder(operands[0] if operands else GAP)
    elif name == "unset":
        state.variables |= dict.fromkeys(operands, Value(()))
        state.exported -= set(operands)
    elif name == "set" and "--" in argv:
        state.arguments = Value(tuple(argv[argv.index("--") + 1 :]))
    elif name == "set":
        for sign in re.findall(r"(?<!\S)([-+])(?:[a-z]*a|o allexport)", " ".join(argv)):
            state.export_all = sign == "-"
    elif name == "shift":
        count = whole_number(operands[0]) if operands else 1
        given = state.arguments
        state.arguments = replace(given, items=given.items[count:]) if given and count is not None else None
    elif name in READING or argv[:2] == ["printf", "-v"]:
        forget(re.findall(rf"(?<!\S){NAME}", " ".join(operands)), state, line)
    elif name in JUMPS:
        state.jump = name
    else:
        return False
    return True
