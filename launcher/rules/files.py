"""How sure a rule can be about a file, given that the launch may not see this machine's disk."""

from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts.disk import located, sees_this_disk, would_be_here
from launcher.facts.folders import exists


def about_file(launch: Launch, message: str, fix: str, *options: Changes) -> Report:
    """For a fault in a file that was found here."""
    if sees_this_disk(launch):
        return error(message, fix, *options)
    return warning(f"{message} (if the launch gets the files as they are here and now)", fix, *options)


def absence(launch: Launch, what: str, text: str, fix: str, *options: Changes) -> Report | None:
    """None where the path exists. `what` names the setting that holds it."""
    path, named = located(launch, text), f"{what} {text[:300]}"
    if path and exists(path):
        return None
    if path and would_be_here(launch, text):
        return error(f"{named} does not exist", fix, *options)
    if path is None or launch.model.absent:
        return note(f"{named} was not checked: the launch's files are not on this machine")
    return warning(
        f"{named} does not exist on this machine", f"If the launch is to run here: {fix}", *options
    )
