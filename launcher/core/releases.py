"""The known releases of each package, and ranges of releases.

Rules, defects and tables all write a range in one way: "vllm>=0.11.1,<0.13". A bare "vllm" is any release.
"""

import re
from functools import cache
from operator import eq, ge, gt, le, lt
from typing import NamedTuple, TypedDict

from packaging.version import Version

from launcher.core.spec import Versions
from launcher.core.tables import TABLES, table

COMPARISONS = {">=": ge, ">": gt, "<=": le, "<": lt, "==": eq}
RANGE = re.compile(r"([a-z_]+)((?:(?:[<>]=?|==)\d[\w.]*(?:,(?=.)|$))*)")
# These ship their release candidates as releases.
PLUGINS = ("vllm_ascend", "vllm_omni")


class BuiltFor(TypedDict, total=False):
    """A row of conf/tables/PACKAGE/releases.yaml."""

    vllm: str
    also: list[str]
    torch: str
    torch_npu: str
    exact: bool
    cann: str


class Range(NamedTuple):
    package: str
    bounds: tuple[tuple[str, Version], ...]


@cache
def release_range(text: str) -> Range:
    found = RANGE.fullmatch(text)
    if not found or found[1] not in Versions.__struct_fields__:
        raise ValueError(f"{text!r} is no range of releases, such as 'vllm>=0.11.1,<0.13'")
    edges = re.findall(r"([<>=]+)([\w.]+)", found[2])
    return Range(found[1], tuple((sign, Version(edge)) for sign, edge in edges))


@cache
def within(text: str, version: Version) -> bool:
    """Whether a release of the range's package is in it."""
    package, bounds = release_range(text)
    return all(COMPARISONS[sign](_beside(edge, package, version), edge) for sign, edge in bounds)


def first_in(text: str) -> Version:
    return dict(release_range(text).bounds)[">="]


def first_past(text: str) -> Version:
    return dict(release_range(text).bounds)["<"]


def _beside(edge: Version, package: str, version: Version) -> Version:
    """A build counts as the release that it is named after, unless the edge tells such builds apart."""
    if edge.is_devrelease or edge.is_postrelease:
        return version
    if version.pre and (edge.pre or package in PLUGINS):
        return Version(f"{version.base_version}{version.pre[0]}{version.pre[1]}")
    # vLLM's 0.11.1rc1 is anywhere from 0.11.0 to 0.11.1.
    between = version.is_prerelease and (version.micro or package in PLUGINS)
    return version if between else Version(version.base_version)


def line(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def pip_name(package: str) -> str:
    return package.replace("_", "-")


@cache
def releases(package: str) -> dict[Version, BuiltFor]:
    """Oldest first. Empty for a package that is no engine."""
    rows = table(f"{package}/releases")["releases"] if (TABLES / package).is_dir() else {}
    return {Version(text): row or BuiltFor() for text, row in rows.items()}


def last_read(package: str) -> Version | None:
    """The last release in which the rules that mirror an engine were read."""
    return Version(table(f"{package}/releases")["read"]) if releases(package) else None


@cache
def judged_as(package: str, version: Version) -> Version:
    """An engine that is newer than any known line is taken to behave like the newest."""
    newest = max(releases(package), default=version)
    return newest if line(version) > line(newest) and package != "diffusers" else version
