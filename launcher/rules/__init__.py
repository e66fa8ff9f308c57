"""Every module in this package holds the rules of one topic, and is found by its presence."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

from launcher.launch import Launch
from launcher.rules.base import DEFINED, Rule
from launcher.rules.defects import defect_packages, defect_rules


@cache
def coded_rules() -> tuple[Rule, ...]:
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        import_module(f"{__name__}.{path.stem}")
    # What is plainly wrong with a layout reads best before what follows from it.
    return tuple(sorted(DEFINED.values(), key=lambda rule: (rule.topic.startswith("memory"), rule.topic)))


@cache
def _rules_with(packages: tuple[str, ...]) -> tuple[Rule, ...]:
    return (*coded_rules(), *(rule for package in packages for rule in defect_rules(package)))


def all_rules() -> dict[str, Rule]:
    return {rule.code: rule for rule in _rules_with(defect_packages())}


def rules_for(launch: Launch) -> Iterable[Rule]:
    packages = tuple(package for package in defect_packages() if package in launch.versions.known)
    return (rule for rule in _rules_with(packages) if rule.applies(launch))
