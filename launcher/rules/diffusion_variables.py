"""Exported variables that change a picture."""

from collections.abc import Iterator

from launcher.core.findings import Report, warning
from launcher.core.launch import Launch
from launcher.core.tables import table
from launcher.rules.base import Topic

rule = Topic(topic="diffusion", kind="own")


def shown_variable(launch: Launch, name: str) -> str:
    return f"{name}={str(launch.variable(name))[:80]}{' (exported)' * (name not in launch.spec.env)}"


@rule("inherited-variable", source="conf/tables/inexact_variables.yaml")
def inherited_variable(launch: Launch) -> Iterator[Report]:
    """A variable that is exported in this shell trades exactness for speed, and the config does not say so.

    The same config would give another picture elsewhere. State the variable in `env` to keep it.
    """
    if launch.recipe.output != "image":
        return
    dtype = launch.spec.engine.dtype or launch.platform.dtype
    facts = {"backend": launch.backend.name, "platform": launch.platform.name, "dtype": dtype}
    for name, entry in table("inexact_variables").items():
        value = None if name in launch.spec.env else launch.variable(name)
        applies = all(facts[key] in allowed for key, allowed in entry["when"].items())
        if value and applies and any(word in value.lower() for word in entry["values"]):
            yield warning(
                f"{shown_variable(launch, name)} {entry['effect']}, which changes the picture",
                "Unset it, or state it in env to keep it.",
                {f"env.{name}": entry["exact"]},
            )
