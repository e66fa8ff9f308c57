"""A server's name, restarts and queue."""

from collections.abc import Iterator

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic
from launcher.rules.unused import ENGINE, dropped, given_keys, is_typed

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


@rule("queue-unused")
def queue_unused(launch: Launch) -> Iterator[Report]:
    """serve.queue bounds the queue of our own image server. A value that a config file holds gets a note."""
    backend = launch.backend
    if (backend.server and backend.has_worker) or not given_keys(launch, "serve.queue"):
        return
    why = f"{backend} keeps its own queue" if backend.server else "a batch job takes no requests"
    if is_typed(launch, "serve.queue"):
        fix = "Leave it out. It is for backend=diffusers with workload=serve."
        yield dropped(launch, ["serve.queue"], why, fix, unless_swept=ENGINE)
    else:
        yield note(f"serve.queue would have no effect: {why}")
