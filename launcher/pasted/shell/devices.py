"""Which of its machine's devices a container is given, and which of those a command in it sees."""

import re

from launcher.core import platforms
from launcher.core.command import UNKNOWN, Container
from launcher.pasted.shell.options import Options, values
from launcher.pasted.shell.state import GAP, Value

CUDA, ASCEND = platforms.CUDA.visible_variable, platforms.NPU.visible_variable
CDI = "nvidia.com/gpu="


def devices_given(options: Options, env: dict[str, Value]) -> dict[str, tuple[str, ...]]:
    """The machine's own ids, by the variable that selects them. With all devices, there is no entry."""
    if values(options, "--privileged"):
        return {}
    nodes = [device if CDI in device else device.partition(":")[0] for device in values(options, "--device")]
    cards = [node.removeprefix(CDI) for node in nodes if node.startswith(CDI)]
    for request in values(options, "--gpus"):
        listed = re.search(r"device=([\w,:/-]+?)(?:,\w+=|[\"']|$)", request)
        counted = re.fullmatch(r"(?:.*count=)?([1-9]\d?)(?:[,\"].*)?", request, re.ASCII)
        if GAP in request:
            cards.append(GAP)
        else:
            cards += listed[1].split(",") if listed else _span(0, int(counted[1]) - 1) if counted else ["all"]
    cards = cards or _listed(env, "NVIDIA_VISIBLE_DEVICES") or _numbered(nodes, "/dev/nvidia")
    chips = _listed(env, "ASCEND_VISIBLE_DEVICES") or _numbered(nodes, "/dev/davinci")
    if chips and GAP in nodes:
        chips.append(GAP)
    return {name: _ordered(ids) for name, ids in ((CUDA, cards), (ASCEND, chips)) if ids and "all" not in ids}


def _span(first: int, last: int) -> list[str]:
    return [str(number) for number in range(first, last + 1)]


def _listed(env: dict[str, Value], variable: str) -> list[str]:
    """A container runtime's own variable. Ascend's also takes ranges, such as 4-7."""
    ids = []
    for entry in env[variable].text.replace(CDI, "").split(",") if variable in env else ():
        ends = re.fullmatch(r"(\d{1,2})-(\d{1,2})", entry, re.ASCII)
        ids += _span(int(ends[1]), int(ends[2])) if ends else [entry.strip()]
    return [one for one in ids if one not in ("", "void", "none")]


def _numbered(nodes: list[str], stem: str) -> list[str]:
    return [node.removeprefix(stem) for node in nodes if re.fullmatch(rf"{stem}(\d+|{GAP})", node, re.ASCII)]


def _ordered(ids: list[str]) -> tuple[str, ...]:
    """A container counts its devices in the machine's order, however they were listed."""
    if any(GAP in one for one in ids):
        return (UNKNOWN,)
    unique = dict.fromkeys(re.sub(r"^gpu(?=\d)", "", one) for one in ids)
    return tuple(sorted(unique, key=lambda one: one.zfill(4) if one.isdecimal() else ""))


def visible_inside(container: Container, env: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The variables that select devices in a container, which numbers its own from 0, and notes on them."""
    visible, notes = {}, []
    for variable, given in container.devices.items():
        own, asked = _span(0, len(given) - 1), [one.strip() for one in env.get(variable, "all").split(",")]
        if UNKNOWN in given:
            notes.append("the container's devices are only known when the script runs")
        elif asked == ["all"]:
            visible[variable] = ",".join(own)
        elif all(one.isdecimal() for one in asked) and (absent := [one for one in asked if one not in own]):
            visible[variable] = ",".join(asked[: asked.index(absent[0])])
            notes.append(
                f"{variable} names device {absent[0]}, but the container numbers its {len(own)} from 0, "
                "so the list ends before that one"
            )
    return visible, notes
