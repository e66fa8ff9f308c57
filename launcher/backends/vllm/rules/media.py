"""Whether the server takes the pictures, sounds and videos that go with the prompts."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from launcher.backends.vllm.settings import media_limit
from launcher.backends.vllm.terms.model import reads_only_text
from launcher.core.errors import UsageError
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.media import KINDS, MOST_FILES, media_kind
from launcher.facts.rows import row_specs
from launcher.rules.base import Topic

rule = Topic(topic="input media", kind="own", backends=("vllm", "vllm-omni"))


def _most_in_a_request(launch: Launch) -> Counter[str]:
    most = Counter[str]()
    for spec in row_specs(launch.spec):
        with suppress(UsageError):  # another rule tells of it
            most |= Counter(map(media_kind, spec.media[:MOST_FILES]))
    return most


@rule("media-unsupported", source="vllm config/multimodal.py, multimodal/processing/context.py")
def media_unsupported(launch: Launch) -> Iterator[Report]:
    """vLLM would load the model, and then turn down every request.

    A text model takes no media. Any other takes only its own kinds, and no more of each than
    --limit-mm-per-prompt allows.
    """
    shape, path = launch.language, launch.spec.model.path
    if launch.recipe.output == "image" or not (launch.spec.media or launch.spec.prompt_file):
        return
    for kind, count in _most_in_a_request(launch).items():
        name, limit = KINDS[kind], media_limit(launch, kind)
        if reads_only_text(launch):
            report = warning if launch.model.guessed else error
            yield report(f"{path} reads only text, and is given a {name}", "Use a model that takes one.")
        elif shape and not (shape.audio if kind == "audio" else shape.vision):
            yield warning(f"{path} shows no encoder for a {name} in its config", "Check that it takes one.")
        elif limit is not None and count > limit:
            only_text = launch.args.get("language-model-only")
            key = "language-model-only" if only_text else f"limit-mm-per-prompt.{kind}"
            raised: Changes = {f"engine.args.{key}": None if only_text else count}
            message = f"a prompt has {count} {name}{'s' * (count > 1)}, and --{key} allows {limit}"
            yield error(message, "Allow them, or give fewer.", raised)
