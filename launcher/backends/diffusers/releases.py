"""The diffusers that our worker is written for."""

from collections.abc import Iterator

from launcher.core.findings import Report
from launcher.core.launch import Launch
from launcher.core.releases import line, releases
from launcher.rules.base import Topic
from launcher.rules.versions import RELEASES, clash, installing

rule = Topic(topic=RELEASES, kind="own", backends=("diffusers",))


@rule("diffusers-unsupported", source="launcher/workers/splits/")
def diffusers_unsupported(launch: Launch) -> Iterator[Report]:
    """The worker builds on the insides of diffusers' transformers and attention, which change by release."""
    found, supported = launch.versions.stated("diffusers"), max(releases("diffusers"))
    if found and line(found) != line(supported):
        yield clash(launch, ("diffusers",))(
            f"the diffusers worker supports diffusers {supported.major}.{supported.minor}.x, not {found}",
            "Install that release, or point engine.python at an environment that has it.",
            installing(diffusers=supported),
        )
