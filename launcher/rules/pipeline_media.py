"""Whether a pipeline needs input files, and has a place for each."""

from collections.abc import Iterator

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.findings import Report, error
from launcher.core.launch import Launch
from launcher.facts.calls import ANIMATE_PICTURES, PICTURES, VIDEOS, Call, siblings_of
from launcher.memory.diffusion import traits_of
from launcher.recipes.pictures import call_of, class_of
from launcher.rules.base import Topic
from launcher.rules.guidance import rows_decide, sends_requests

SLOTS = {"image": PICTURES, "video": VIDEOS, "audio": ()}
NOUNS = {"image": "picture", "video": "video", "audio": "sound"}

rule = Topic(topic="diffusion", kind="own")


@cached_for_call
def _kind(path: str) -> str | None:
    """None for a file that cannot be read here, which is another rule's concern."""
    from launcher.facts.media import media_kind

    try:
        return media_kind(path)
    except UsageError:
        return None


def _takers(launch: Launch, call: Call) -> list[Call]:
    """The pipeline, and the classes on the same components that the worker may hand the files to."""
    pipeline, index = str(class_of(launch.spec)), launch.model.index
    siblings = siblings_of(pipeline)
    if index and not (pipeline in ANIMATE_PICTURES or index.get("expand_timesteps")):
        siblings.pop("ImageToVideo", None)  # it has weights of its own
    return [call, *siblings.values()]


def _most(launch: Launch, call: Call, kind: str) -> float:
    ignored = "last_image" if launch.model.index.get("expand_timesteps") else None  # by Wan's 5B model
    slots = [name for name in call.media if name in SLOTS[kind] and name != ignored]
    several = (call.takes_several and slots == ["image"]) or any(name.endswith("images") for name in slots)
    return float("inf") if several else len(slots)


@rule("pipeline-media", source="launcher/workers/calls/media.py")
def pipeline_media(launch: Launch) -> Iterator[Report]:
    """An edit or image-to-video pipeline needs an input, and others have no place for one.

    Give it with --media, or in each row of a prompt file. A server's clients upload their own.
    """
    spec, call, pipeline = launch.spec, call_of(launch.spec), class_of(launch.spec)
    if not (call and launch.backend.has_worker and sends_requests(launch) and spec.workload == "generate"):
        return
    if not spec.media:
        if call.needs_media and not (spec.rehearse or rows_decide(launch)):
            noun = "picture" if call.media[0] in PICTURES else "video"
            yield error(f"{pipeline} needs an input {noun}", "Give one with --media FILE.")
    elif not traits_of(launch).takes_call_arguments:
        yield error(f"{launch.backend} takes no --media", "Use backend=diffusers.", {"backend": "diffusers"})
    else:
        kinds, takers = list(map(_kind, spec.media)), _takers(launch, call)
        for kind, noun in NOUNS.items():
            most, given = max(_most(launch, one, kind) for one in takers), kinds.count(kind)
            if given > most:
                taken = f"at most {most:g} input {noun}{'s' * (most > 1)}" if most else f"no input {noun}"
                yield error(
                    f"{pipeline} takes {taken}, and was given {given}",
                    "Give fewer, or use another model: flux2 takes several pictures, and wan2.2-i2v one.",
                )
