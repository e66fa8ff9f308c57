"""Rules for reading: in `launch explain`, and as the reference in the docs."""

from itertools import groupby

from launcher.rules import all_rules
from launcher.rules.base import Rule


def scope_of(rule: Rule) -> dict[str, str]:
    scope = {
        "backends": ", ".join(rule.backends),
        "platforms": ", ".join(rule.platforms),
        "releases": rule.versions,
        "source": rule.source,
    }
    return {name: value for name, value in scope.items() if value}


def reference() -> str:
    lines = [
        "# Rules",
        "",
        "Generated from the rules by `make docs`. `launch explain CODE` prints one of them.",
    ]
    for topic, rules in groupby(all_rules().values(), lambda rule: rule.topic):
        lines += ["", f"## {topic.replace('_', ' ')}"]
        for rule in rules:
            lines += ["", f"### {rule.code}", "", rule.explanation]
            if scope := scope_of(rule):
                lines += ["", *(f"- {name}: {value}" for name, value in scope.items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
