"""What the installed engine said under --deep."""

from collections.abc import Iterator

from launcher.core.engine_check import STEP_WORDS
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic

rule = Topic(topic="the engine's own check", kind="own")


@rule("engine-refused")
def engine_refused(launch: Launch) -> Iterator[Report]:
    """Under --deep, the installed engine stopped with this error, on a pretended device and with no weights.

    Control launches showed that the pretence was not the cause. Each fix has been through the same check.
    docs/deep.md says how it works.
    """
    check = launch.engine_check
    if check and check.status == "refused":
        from launcher.facts.failures import advice_for

        message = f"{check.engine} says: {check.message} (raised in {check.where})"
        fix = advice_for(check.message, check.where) or "Change the setting that the message is about."
        options = launch.backend.deep_check.remedies(launch, check)
        yield (
            warning(f"{message} ({check.note})", fix, *options)
            if check.note
            else error(message, fix, *options)
        )


@rule("engine-unchecked")
def engine_unchecked(launch: Launch) -> Iterator[Report]:
    """The deep check could not finish, or left a part out. That is never a reason to refuse a launch.

    It has no device, no weights and no other process, and some of an engine's code cannot do without them.
    LAUNCH_DEEP_LOG=FILE keeps all that the engine printed.
    """
    check = launch.engine_check
    if check and check.status == "inconclusive":
        got = f"{check.engine} {', '.join(STEP_WORDS[step] for step in check.passed)}. " * bool(check.passed)
        is_new = check.message and check.note not in check.message
        stopped = f". It stopped at {check.message} (in {check.where})" * bool(is_new)
        unchecked = f"{got}The rest was not checked" if got else "The launch was not checked by the engine"
        yield note(f"--deep is inconclusive. {unchecked}: {check.note}{stopped}")
    elif check and check.status == "passed" and check.left_out:
        yield note(f"--deep left out {'; '.join(check.left_out)}")
