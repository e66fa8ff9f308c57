"""Rules that are data: conf/tables/PACKAGE/rules/*.yaml. docs/architecture.md describes the fields."""

from collections.abc import Iterator
from functools import cache

from msgspec import Struct, convert
from msgspec.structs import asdict

from launcher.core.findings import Changes, Report, Severity
from launcher.core.launch import Launch
from launcher.core.tables import TABLES, table
from launcher.rules.base import Rule, Scope
from launcher.rules.conditions import Conditions, filled, look_up, met, value_of


class NamedCheck(Struct, frozen=True, forbid_unknown_fields=True):
    """One way to fail a rule. It takes from its rule each field that it leaves out, and both `when`s."""

    message: str
    name: str = ""
    versions: str = ""
    flag: str = ""  # one that must be on. Dropping it is the last option
    when: Conditions = {}
    exclusive: bool = False  # of a rule's exclusive checks, only the first that holds reports
    severity: Severity = "error"
    certain: Conditions = {}  # an error is only a warning unless these hold
    reason: str = ""
    fix: str = ""
    options: tuple[Changes | str, ...] = ()  # a path gives a list of them

    def holds(self, launch: Launch) -> bool:
        return (
            (not self.flag or bool(launch.settings.get(self.flag)))
            and (not self.versions or launch.uses(self.versions))
            and met(self.when, launch)
        )

    def worded(self, template: str) -> str:
        return template.replace("{reason}", self.reason).replace("{flag}", self.flag)

    def report(self, launch: Launch) -> Report:
        options: list[Changes] = []
        for option in self.options:
            if isinstance(option, str):
                options += look_up(launch, option)
            else:
                changes = {key: value_of(value, launch) for key, value in option.items() if key != "drop"}
                given = (flag for flag in option.get("drop", ()) if flag in launch.args)
                options.append(changes | {f"engine.args.{flag}": None for flag in given})
        options += [{f"engine.args.{self.flag}": None}] if self.flag else []
        severity = "warning" if self.severity == "error" and not met(self.certain, launch) else self.severity
        message, fix = (filled(self.worded(text), launch) for text in (self.message, self.fix))
        return Report(severity, message, fix, tuple(options))


class Checks(Struct, frozen=True):
    when: Conditions
    checks: tuple[NamedCheck, ...]

    def __call__(self, launch: Launch) -> Iterator[Report]:
        reported = False
        for check in self.checks if met(self.when, launch) else ():
            if not (check.exclusive and reported) and check.holds(launch):
                reported |= check.exclusive
                yield check.report(launch)


@cache
def table_rules(package: str) -> tuple[Rule, ...]:
    rules = []
    for path in sorted((TABLES / package / "rules").glob("*.yaml")):
        shared = dict(table(f"{package}/rules/{path.stem}"))
        rules += [_rule(shared | entry) for entry in shared.pop("rules")]
    return tuple(rules)


def _rule(entry: Conditions) -> Rule:
    """What is left of an entry without its own fields goes to each check, which refuses unknown ones."""
    scope = {name: entry.pop(name) for name in Scope.__struct_fields__ if name in entry}
    code, when, checks = entry.pop("code"), entry.pop("when", {}), entry.pop("checks", [{}])
    explanation = entry.pop("explanation", None) or f"{entry['message']}\n\n{entry['fix']}"
    check = Checks(when, convert([entry | one for one in checks], tuple[NamedCheck, ...]))
    return Rule(code=code, explanation=explanation, check=check, **asdict(convert(scope, Scope)))
