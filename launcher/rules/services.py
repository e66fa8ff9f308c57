"""A server's name and restarts."""

from collections.abc import Iterator

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic

rule = Topic(topic="servers", kind="own", whole=True)


@rule("name-invalid")
def name_invalid(launch: Launch) -> Iterator[Report]:
    """A name is typed after `launch logs` and `launch stop`, where it must not look like a path or option."""
    if (name := launch.spec.serve.name) is None:
        return
    from launcher.facts.services import LONGEST_NAME, NAME, as_name

    if not NAME.fullmatch(name):
        yield error(
            f"serve.name cannot be {name[: 2 * LONGEST_NAME]!r}",
            f"Use up to {LONGEST_NAME} ASCII letters, digits, dots, hyphens and underscores, "
            "and begin with a letter or digit.",
            {"serve.name": as_name(name)},
        )


@rule("name-taken")
def name_taken(launch: Launch) -> Iterator[Report]:
    """One user's servers on one machine each have a name of their own. It is free again once the run ends."""
    spec = launch.spec
    if launch.mode != "run" or not spec.serve.name or not spec.stays_up or spec.cluster.rank or spec.in_pod:
        return
    from launcher.facts.services import holder_of

    if holder := holder_of(spec.serve.name):
        yield name_refusal(holder.name, holder.folder)


def name_refusal(name: str, folder: str) -> Report:
    return error(
        f"the name {name} belongs to the run in {folder}, which is still up",
        f"Choose another name, or first run: launch stop {name}",
        *({"serve.name": f"{name}-{number}"} for number in (2, 3, 4)),
        {"serve.name": None},
    )


@rule("restarts-unused")
def restarts_unused(launch: Launch) -> Iterator[Report]:
    """Only a server that stays up is restarted. A value that a config file holds gets a note."""
    spec, none = launch.spec, {"serve.restarts": 0}
    if spec.serve.restarts and spec.workload != "serve" and not launch.pasted:
        message = f"serve.restarts has no effect: the workload is {spec.workload}, which ends by itself"
        typed = "serve.restarts" in (launch.typed or ())
        yield warning(message, "Leave it out, or use workload=serve.", none) if typed else note(message)
