"""Installed packages that break each other's requirements, weighed by whether an engine meets them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from launcher.core.tables import table
from launcher.diagnose.doctor.check import Check
from launcher.facts.installed import Distribution, Survey

MOST_LISTED = 6


class Need(NamedTuple):
    owner: str
    name: str
    requirement: Requirement


def listed_as(kind: str, name: str) -> bool:
    return re.fullmatch(table("doctor")[kind].replace("\n", ""), name) is not None


class Packages:
    def __init__(self, survey: Survey) -> None:
        self.markers = survey.markers
        self.by_name: dict[str, Distribution] = {  # the first on the path is the one that is imported
            canonicalize_name(one.name): one for one in reversed(survey.distributions)
        }

    def needs(self, owner: str, extra: str = "") -> Iterator[Need]:
        for text in self.by_name[owner].requires:
            with suppress(ValueError):  # old packages have requirements that no longer parse
                wanted = Requirement(text)
                if wanted.marker is None or wanted.marker.evaluate(self.markers | {"extra": extra}):
                    yield Need(owner, canonicalize_name(wanted.name), wanted)

    def needs_below(self, roots: Sequence[str]) -> list[Need]:
        """Of the roots and of all that they need in turn, the nearest first."""
        queue, found = [(root, "") for root in roots], []
        for owner, extra in queue:
            for need in self.needs(owner, extra) if owner in self.by_name else ():
                found.append(need)
                wanted = [(need.name, extra) for extra in ("", *sorted(need.requirement.extras))]
                queue += [one for one in wanted if one not in queue]
        return list(dict.fromkeys(found))

    def is_broken(self, need: Need) -> bool:
        if need.name not in self.by_name:
            return True
        try:
            release = Version(self.by_name[need.name].version)
        except ValueError:
            return False
        # A vendor's build, such as torch 2.9.0a0+git1, stands for the release that it leads to.
        alike = (release, Version(release.base_version))
        return not any(need.requirement.specifier.contains(one, prereleases=True) for one in alike)

    def described(self, need: Need) -> str:
        found = self.by_name.get(need.name)
        return (
            f"{need.owner} {self.by_name[need.owner].version} needs {need.name}{need.requirement.specifier}, "
            + (f"not {found.version}" if found else "which is missing")
        )


def can_both_hold(one: Need, other: Need) -> bool:
    """Tried at each bound and just above it."""
    both = one.requirement.specifier & other.requirement.specifier
    bounds = ["0", *(found[0] for bound in both if (found := re.match(r"\d+(\.\d+)*", bound.version)))]
    return any(both.contains(release) for bound in bounds for release in (bound, f"{bound}.0.1"))


def is_overruled(need: Need, packages: Packages) -> bool:
    """A plugin is installed over its host, and moves packages to where the host's pins cannot hold."""
    if listed_as("plugins", need.owner) or listed_as("imported_if_present", need.owner):
        return False
    plugins = [name for name in packages.by_name if listed_as("plugins", name)]
    rivals = [one for one in packages.needs_below(plugins) if one.name == need.name]
    return any(not packages.is_broken(one) and not can_both_hold(need, one) for one in rivals)


def requirement_checks(section: str, survey: Survey, engines: Sequence[str], cuda: bool) -> Iterator[Check]:
    """A broken requirement often harms nothing, so it is never an error."""
    packages = Packages(survey)
    roots: list[str] = [*map(canonicalize_name, engines)]
    roots += [name for name in sorted(packages.by_name) if listed_as("imported_if_present", name)]

    def is_idle(name: str) -> bool:
        return listed_as("build_only", name) or (not cuda and listed_as("cuda_only", name))

    def listing(needs: list[Need]) -> str:
        more = [f"and {len(needs) - MOST_LISTED} more"] * (len(needs) > MOST_LISTED)
        return "; ".join([*map(packages.described, needs[:MOST_LISTED]), *more])

    broken = [need for need in packages.needs_below(roots) if packages.is_broken(need)]
    broken = [need for need in broken if not (is_idle(need.name) or is_idle(need.owner))]
    harmful = [
        need for need in broken if not (listed_as("for_one_model", need.name) or is_overruled(need, packages))
    ]
    if harmful:
        fix = "Install releases that meet these, or give each engine a fresh environment."
        yield Check(section, "requirements", "warning", listing(harmful), fix)
    else:
        yield Check(section, "requirements", "ok", "none that an engine depends on is broken")
    clashes = [
        need
        for owner in sorted(packages.by_name)
        for need in packages.needs(owner)
        if need.name in packages.by_name and packages.is_broken(need)
    ]
    if others := [need for need in dict.fromkeys(broken + clashes) if need not in harmful]:
        yield Check(section, "other clashes", "note", f"probably harmless: {listing(others)}")
