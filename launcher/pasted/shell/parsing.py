"""From text as people paste it to a syntax tree."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import count, islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from launcher.core.command import BROKEN, MISREAD
from launcher.core.errors import UsageError
from launcher.pasted.shell.state import GAP, MAX_SCRIPT_BYTES

MAX_SLIPS = 500
CHUNK_BYTES = 256
MAX_CHUNKS = 100_000
PROMPT = r"^[ \t]*(?:(?:\([\w.-]+\) )?\[?[\w.-]+@[^\n$#]{1,200}[$#]|\$) "
FIRST_LINE_HAS_PROMPT = re.compile(rf"(?:[ \t]*(?:#.*)?\n)*{PROMPT}", re.M)
ODD_SPACE = "(?:{})".format("|".join("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000")).encode()
# Slips that copying from a page leaves. Each is mended outside quotes only, and the note says so.
SLIPS = (
    (
        rb"(?<!\\)\\[ \t]+(?:#[^\n]*)?(?=\n)",
        b"\\",
        f"has a space after its backslash, which ends the command {MISREAD}. It was read as continued",
    ),
    (
        rb"%b(?=--?[a-z]|serve\b)|(?<=\bserve)%b" % (ODD_SPACE, ODD_SPACE),
        b" ",
        f"has a no-break or wide space between two words, {BROKEN}. It was read as a plain space",
    ),
    (
        ODD_SPACE,
        b" ",
        f"has a no-break or wide space, which separates no words {MISREAD}. It was read as a plain space",
    ),
    (rb"(?<![<\w])<[A-Za-z][\w./:-]*>", GAP.encode(), "has a placeholder in angle brackets"),
    (rb"`[ \t]*#[^`\n]*`", b" ", ""),  # A comment inside a continued line is valid, but trips the parser.
)
# The parser's C code can crash on other characters. None of them is syntax, so it is shown a stand-in.
ONLY_ASCII = bytes(byte if 0 < byte < 128 else ord("z") for byte in range(256))
QUOTED = frozenset({"raw_string", "string", "ansi_c_string", "heredoc_body"})


@dataclass(frozen=True)
class Script:
    source: bytes
    root: Node
    notes: dict[int, str]  # by row, from 0

    def text(self, node: Node | None) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace") if node else ""


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _tree(source: bytes) -> Node:
    """Some nonsense makes the parser go back over the text again and again, so its reading is rationed."""
    shown, chunks = source.translate(ONLY_ASCII), count()

    def chunk(offset: int, _: object) -> bytes:
        return shown[offset : offset + CHUNK_BYTES] if next(chunks) < MAX_CHUNKS else b""

    root = _parser().parse(chunk).root_node
    if next(chunks) > MAX_CHUNKS:
        raise UsageError("the text is too tangled to read as a shell script")
    return root


def without_decoration(text: str) -> str:
    """Drop what an editor, a terminal or a Markdown page put around a script. Lines keep their numbers."""
    _encoded(text)
    text = text.removeprefix("\ufeff")
    if re.match(r"[^\n'\"]*\r\n|.*\r\n?\Z", text, re.S):
        text = text.replace("\r\n", "\n")
    if re.match(r"\s*```", text):
        text = re.sub(r"(?m)^[ \t]*```\w*[ \t]*$", "", text)
    if FIRST_LINE_HAS_PROMPT.match(text):
        text = re.sub(r"(?<=\\\n)> ", "", re.sub(PROMPT, "", text, flags=re.M))
    return text


def parse(text: str, mend: bool) -> Script:
    source = _encoded(text) + b"\n\n"  # Twice, in case the last line ends in a backslash.
    root = _tree(source)
    notes: dict[int, str] = {}
    for pattern, replacement, note in SLIPS if mend else ():
        pieces, done, row = [], 0, 0
        for slip in islice(re.finditer(pattern, source), MAX_SLIPS):
            if not _is_quoted(root, slip.start()):
                row += source.count(b"\n", done, slip.start())
                pieces += [source[done : slip.start()], replacement]
                done = slip.end()
                notes = ({row: f"line {row + 1} {note}"} if note else {}) | notes
        if pieces:
            source = b"".join([*pieces, source[done:]])
            root = _tree(source)
    return Script(source, root, notes)


def _encoded(text: str) -> bytes:
    source = text.encode(errors="replace")
    if len(source) > MAX_SCRIPT_BYTES:
        raise UsageError(f"the script is larger than the limit of {MAX_SCRIPT_BYTES // 2**10} KiB")
    return source


def _is_quoted(root: Node, offset: int) -> bool:
    node = root.descendant_for_byte_range(offset, offset + 1)
    if node is None or node.type == "comment":
        return True
    return node.type in QUOTED or node.type in ("string_content", "heredoc_content")
