"""Which paths a container's machine has, and where the links in them lead."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from launcher.core.call import cached_for_call
from launcher.core.site import Site
from launcher.facts.asking import NoReplyError, ask_shell

ASK_SECONDS = 120
MOST_LINKS = 1000  # each may take a mount
Want = Literal["test", "links", "make"]  # "make" creates the folder, and lists its links too
# Two levels reach a pipeline's weights, and each model in the hub's cache.
LOOK = rf"""
PATH=$PATH:/usr/bin:/bin
printf '\0'
while [ $# != 0 ]; do
  want=$1 path=$2; shift 2
  [ "$want" = make ] && mkdir -p -- "$path"
  [ -e "$path" ] || continue
  [ -d "$path" ] && kind=folder || kind=file
  printf '%s\0' "$kind" "$path" '' ''
  [ "$want$kind" = linksfolder ] || [ "$want" = make ] || continue
  find -H "$path" -mindepth 1 -maxdepth 2 -type l ! -xtype l \
    -printf 'link\0%p\0%l\0' -exec readlink -fz {{}} \; | head -z -n {4 * MOST_LINKS}
done 2>/dev/null
exit 0
"""


class Link(NamedTuple):
    path: str
    text: str
    real: str


class Disk(NamedTuple):
    kinds: dict[str, str] | None = None  # "folder" or "file", by path. None where the machine was not asked
    links: tuple[Link, ...] = ()

    def lacks(self, path: str) -> bool:
        return self.kinds is not None and path not in self.kinds


def disk_of(host: Site, wanted: Iterable[tuple[Want, str]], real: bool) -> Disk:
    """A dry run asks no other machine, and makes no folder."""
    words = tuple(
        word
        for want, path in wanted
        if path.startswith("/") and "\0" not in path
        for word in ("links" if want == "make" and not real else want, path)
    )
    return _looked_at(Site(host.ssh), words) if words and (real or not host.ssh) else Disk()


@cached_for_call
def _looked_at(host: Site, words: tuple[str, ...]) -> Disk:
    try:
        reply = ask_shell(host, LOOK, words, ASK_SECONDS)
    except NoReplyError:
        return Disk()
    if reply.status:
        return Disk()
    fields = os.fsdecode(reply.output).split("\0")[1:]
    rows = [fields[at : at + 4] for at in range(0, len(fields) - 3, 4)]
    kinds = {path: kind for kind, path, _, _ in rows if kind != "link"}
    return Disk(kinds, tuple(Link(*row[1:]) for row in rows if row[0] == "link"))
