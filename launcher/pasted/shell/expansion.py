"""From a word as typed to the text that a command would get."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from launcher.core.command import DOUBTED
from launcher.pasted.shell.conditions import arithmetic
from launcher.pasted.shell.state import GAP, Budget, State, Value, unknown
from launcher.pasted.shell.words import construct_end, with_braces_expanded

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
SIMPLE = re.compile(rf"\$({NAME}|[0-9@*#?$!])")
BRACED = re.compile(
    rf"(#(?=.))?({NAME}|[0-9]{{1,3}}|[@*#?$!])(?:\[([^\]]*)\])?(?:(:?[-=+?]|##?|%%?|//?|,,|\^\^)(.*))?", re.S
)
C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|[0-7]{1,3}|.)", re.S)
C_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
LONGEST_MATCHED = 1024
# Some text, and whether it is safe from word splitting. None ends a word, as between an array's items.
Piece = tuple[str, bool] | None


class Expander:
    """Expands the words of one command, and collects the notes on what they use."""

    def __init__(self, state: State, budget: Budget, line: int, output_of: Callable[[str], Value]) -> None:
        self.state, self.budget, self.line, self.output_of = state, budget, line, output_of
        self.notes: dict[str, None] = {}

    def fields(self, word: str) -> list[str]:
        """The arguments that a word becomes: none, one or several."""
        fields: list[list[str]] = [[]]
        for variant in with_braces_expanded(word, self.budget):
            for piece in (*self._pieces(variant, False), None):
                text, whole = piece or (" ", False)
                for index, part in enumerate([text] if whole else re.split(r"[ \t\n]+", text)):
                    if index:
                        fields.append([])
                    if part or whole:
                        fields[-1].append(part)
        return ["".join(parts) for parts in fields if parts]

    def text(self, word: str, quoted: bool = False) -> str:
        """The word without splitting, as in an assignment; `quoted` as in a here-document."""
        return "".join(piece[0] if piece else " " for piece in self._pieces(word, quoted, escapes="$`\\"))

    def number(self, expression: str) -> int | None:
        return arithmetic(self.text(expression), lambda name: self._use(self._variable(name)).text)

    def _pieces(self, word: str, quoted: bool, escapes: str = '$`\\"', bare: bool = True) -> Iterator[Piece]:
        """`bare` is whether unquoted text here is safe from splitting: not so in ${NAME:-a b}."""
        position = 0
        while position < len(word):
            simple = SIMPLE.match(word, position)
            opens_group = word[position] == "("
            end = (
                simple.end()
                if simple
                else position + 1
                if opens_group
                else construct_end(word, position, quoted)
            )
            part, position = word[position:end], end
            self.budget.spend(len(part))
            if simple or part.startswith("${"):
                yield from self._parameter(simple[1] if simple else part[2:-1], quoted)
            elif part.startswith("$((") and part.endswith("))"):
                number = self.number(part[3:-2])
                yield self._unread("a calculation") if number is None else str(number), True
            elif part.startswith(("$(", "`")):
                inner = part[2 if part[0] == "$" else 1 : -1]
                yield self._use(self.output_of(inner)).text.rstrip("\n"), quoted
            elif part[0] == "\\" and len(part) == 2:
                if part != "\\\n":
                    yield part if quoted and part[1] not in escapes else part[1], True
            elif quoted:
                yield part, True
            elif part[0] == '"':
                yield from self._pieces(part[1:-1], True) if part != '""' else [("", True)]
            elif part.startswith(("'", "$'")):
                yield part[1:-1] if part[0] == "'" else C_ESCAPE.sub(_c_character, part[2:-1]), True
            else:
                yield part, bare

    def _parameter(self, inside: str, quoted: bool) -> Iterator[Piece]:
        if not (parts := BRACED.fullmatch(inside)):
            yield self._unread("an expansion"), True
            return
        length, name, index, operator, operand = parts.groups("")
        value = self._variable(name)
        whole_array = name in "@*" or index in ("@", "*")
        items = list(value.items if whole_array else self._item(value, index))
        if operator[-1:] in ("-", "=", "+"):
            from_outside = not self._is_set_here(name)
            is_set = not from_outside and bool("".join(items) if ":" in operator else items)
            doubted = self.state.place.env_unread and name.isidentifier()
            assumption = f"${name} is taken to be unset{DOUBTED if doubted else ' when the script starts'}"
            self._use(Value((), (assumption,)) if from_outside else value)
            if operator[-1] == "=" and not is_set:
                self.state.assign(name, Value((self.text(operand),), tuple(self.notes)))
            if operator[-1] == "+" and is_set and not "".join(items).strip(GAP):
                items = [GAP] if "".join(items) else []
            elif is_set == (operator[-1] == "+"):
                yield from [("", True)] if quoted else []
                for piece in self._operand(operand, quoted):
                    yield (piece[0], True) if piece and quoted else piece
                return
            elif operator[-1] == "+":
                items = []
        else:
            self._use(value)
            items = [self._edited(item, operator, operand) for item in items]
        if length:
            items = [GAP if GAP in "".join(items) else str(len(items if whole_array else "".join(items)))]
        if length or not whole_array or "*" in (name, index):
            items = [" ".join(items)]
        for place, item in enumerate(items):
            self.budget.spend(len(item) + 1)
            yield from [None, (item, quoted)] if place else [(item, quoted)]

    def _operand(self, operand: str, quoted: bool) -> Iterator[Piece]:
        # Inside double quotes, a default keeps its single quotes, and further double quotes only group.
        return self._pieces(operand, quoted and '"' not in operand.replace('\\"', ""), bare=False)

    def _item(self, value: Value, index: str) -> tuple[str, ...]:
        if not index:
            return value.items[:1]
        number = self.number(index)
        if number is None or GAP in value.items:
            return (self._unread("an array index"),)
        return value.items[number:][:1]

    def _edited(self, text: str, operator: str, operand: str) -> str:
        if not operator or operator[-1] == "?":
            return text
        if operator in (",,", "^^"):
            return text.lower() if operator == ",," else text.upper()
        pattern = self.text(operand)
        if GAP in text + pattern or len(text + pattern) > LONGEST_MATCHED:
            return self._unread("an expansion")
        self.budget.spend(len(text) * (len(text) + len(pattern)))
        if operator[0] == "/":
            old, _, new = pattern.partition("/")
            if not old or re.search(r"[*?[\\#%]", operand):
                return self._unread("an expansion")
            return text.replace(old, new, -1 if operator == "//" else 1)
        cuts = range(len(text) + 1)
        if operator[0] == "#":
            rests = [text[cut:] for cut in cuts if fnmatchcase(text[:cut], pattern)]
        else:
            rests = [text[:cut] for cut in cuts if fnmatchcase(text[cut:], pattern)]
        return (min if len(operator) == 2 else max)(rests, key=len, default=text)

    def _is_set_here(self, name: str) -> bool:
        return name in self.state.variables or (
            name[0] in "123456789@*#" and self.state.arguments is not None
        )

    def _variable(self, name: str) -> Value:
        arguments = self.state.arguments
        if name in self.state.variables:
            return self.state.variables[name]
        if name == "PWD":
            return Value((str(self.state.place.folder.absolute()),))
        if name == "HOME":
            return Value(("~",))
        if arguments is None or not self._is_set_here(name):
            return unknown(f"${name} is not set by the script")
        if name == "#":
            return Value((GAP if GAP in arguments.items else str(len(arguments.items)),))
        return Value(arguments.items[int(name) - 1 :][:1], arguments.notes) if name.isdigit() else arguments

    def _use(self, value: Value) -> Value:
        self.budget.spend(len(value.notes) + len(value.text))
        self.notes |= dict.fromkeys(value.notes)
        return value

    def _unread(self, what: str) -> str:
        return self._use(unknown(f"line {self.line} has {what} that could not be worked out")).text


def _c_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1:
        return chr(int(code[1:], 16)).encode(errors="replace").decode()
    return C_LETTERS.get(code, escape[0])
