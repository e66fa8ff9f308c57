"""Rules for reading: in `launch explain`, and as the reference in the docs."""

from itertools import groupby

from launcher.core.releases import last_read, pip_name
from launcher.core.spec import Versions
from launcher.judge.catalogue import all_rules
from launcher.rules.base import Rule
from launcher.rules.tables import Checks

KINDS = {
    "mirror": "mirror (it copies a check of the engine)",
    "defect": "defect (a known fault of some releases)",
    "own": "our own (it holds for any release)",
}


def scope_of(rule: Rule) -> dict[str, str]:
    scope = {
        "kind": KINDS[rule.kind],
        "backends": ", ".join(rule.backends) or "those that serve" * rule.servers,
        "platforms": ", ".join(rule.platforms),
        "schedulers": ", ".join(rule.schedulers),
        "releases": rule.versions,
        "checks": ", ".join(check.name for check in rule.check.checks)
        if isinstance(rule.check, Checks)
        else "",
        "source": rule.source,
    }
    return {name: value for name, value in scope.items() if value}


def last_read_text() -> str:
    read = [
        f"{pip_name(name)} {release}" for name in Versions.__struct_fields__ if (release := last_read(name))
    ]
    return f"Mirrors and defects were last read in {', '.join(read)}. On a later line they only warn."


def reference() -> str:
    lines = [
        "# Rules",
        "",
        "Generated from the rules by `make docs`. `launch explain CODE` prints one of them.",
        "",
        last_read_text(),
    ]
    for topic, rules in groupby(
        sorted(all_rules().values(), key=lambda rule: rule.topic.lower()), lambda rule: rule.topic
    ):
        lines += ["", f"## {topic}"]
        for rule in rules:
            lines += ["", f"### {rule.code}", "", rule.explanation]
            if scope := scope_of(rule):
                lines += ["", *(f"- {name}: {value}" for name, value in scope.items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
