"""One log line: who wrote it, at what level, and what it says."""

import re
from typing import NamedTuple

from launcher.core.secrets import scrub_log

LONGEST_SHOWN = 600
CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")
LEVEL = "DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL"
TIME = r"(?:\d{4}-)?\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)?"
PREFIX = re.compile(
    rf"""
      [^|]{{0,120}}\d%[^|]{{0,12}}\|[^\[]{{0,300}}\[[^\]]{{0,80}}\][ ]?   # a progress bar with no line end
    | [ ]{{0,4}}(?P<node>\d{{1,5}}):[ ]                                  # srun --label
    | \[(?:rank|default)(?P<rank>\d{{1,6}})\]:[ ]?                       # torch, and torchrun --tee
    | \[(?P<role>(?:server|prefill|decode)[ ]\d{{1,3}}|router)(?:\][ ]|[ ](?=node))   # our own labels
    | \[?node[ ](?P<our_node>\d{{1,5}})\][ ]
    | \[pod/[^\]]+\][ ]                                                  # kubectl logs --prefix
    | [\w.-]{{1,60}}[ ]+\|[ ]                                            # docker compose
    | >[ ]                                                               # quoted in a report
    | [A-Z][a-z]{{2}}[ ]+\d+[ ][\d:]{{8}}[ ]\S+[ ][\w.@-]+\[\d+\]:[ ]      # journalctl
    | \((?P<process>[^()]{{0,80}}?)[ ]?pid=\d+[^()]{{0,60}}\)[ ]?        # vLLM and Ray
    | \[(?P<bracketed>{LEVEL})\][ ]
    | \[(?P<stage>Stage-\d+)\][ ]
    | (?P<level>{LEVEL})(?:[ ]{TIME}[ ](?:\[[\w./-]+:\d+\]|[\w./-]+:\d+\])[ ]?|:(?:[\w.]+:)?[ ]*)
    | \[?(?P<letter>[DIWEF])\d{{3,4}}[ ][\d:.]+[ ](?:\d+[ ])?\S+:\d+\][ ]?   # glog and torch
    | \[?{TIME}\]?(?:[\s:|-]{{1,3}}(?:[\w.]+[ ]-[ ])?\[?(?P<dated>{LEVEL})\b\]?
      (?:[ ]\S+:\d+[ ]--|[ ]?[:|-])?)?[ ]?
    """,
    re.VERBOSE,
)
RANK_IN_NAME = re.compile(r"(?:rank=|TP)(\d{1,6})|(?:PP|DP|Worker-)(\d{1,6})$")
RANK_IN_TEXT = re.compile(r"(?:\[Rank |RankID:|Worker-|Worker_TP)(\d{1,6})")


class Line(NamedTuple):
    text: str  # without prefixes, but still indented
    level: str = ""  # its first letter
    rank: int | None = None
    process: str | None = None
    node: int | None = None

    @property
    def writer(self) -> tuple[object, ...]:
        return self.node, self.process, self.rank


def parse(raw: bytes) -> Line:
    text = raw.decode("utf-8", "replace")
    if not text.isprintable():
        text = CONTROL.sub("", text)
    parts: dict[str, str] = {}
    start = 0
    while prefix := PREFIX.match(text, start):
        start = prefix.end()
        if name := prefix.lastgroup:
            parts[name] = prefix[name]
    process = parts.get("process") or parts.get("stage")
    rank = parts.get("rank")
    if rank is None and process and (named := RANK_IN_NAME.search(process)):
        rank = named[1] or named[2]
    level = next((parts[name] for name in ("level", "letter", "dated", "bracketed") if name in parts), "")
    node = parts.get("node") or parts.get("our_node")
    process = " ".join(filter(None, (parts.get("role"), process))) or None
    return Line(
        text[start:].rstrip(), level[:1], int(rank) if rank else None, process, int(node) if node else None
    )


def rank_of(line: Line) -> int | None:
    """The rank that wrote the line, or else the one that it speaks of."""
    if line.rank is None and (named := RANK_IN_TEXT.search(line.text)):
        return int(named[1])
    return line.rank


def presentable(text: str) -> str:
    text = scrub_log(text.strip())
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]} ..."
