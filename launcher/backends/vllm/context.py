"""The context length that the launch's release of vLLM derives for a model (its config/model.py)."""

from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape
from launcher.facts.context import derived_context, ropes_of
from launcher.facts.fields import count, word

# From here on, YaRN's factor no longer lengthens max_position_embeddings. In 0.28 it still does.
YARN_IS_NOT_SCALED = "vllm>=0.30"


def allowed_context(launch: Launch, shape: LanguageShape) -> int | None:
    """The largest --max-model-len that the launch's release takes."""
    return derived_context(shape.config, scale_yarn=not launch.uses(YARN_IS_NOT_SCALED))


def default_context(launch: Launch, shape: LanguageShape) -> int | None:
    """The length that the launch's release serves when none is given."""
    lengths = [allowed_context(launch, shape)]
    if any(word(rope, "rope_type", "type") in ("su", "longrope") for rope in ropes_of(shape.config)):
        lengths += [count(shape.config, "original_max_position_embeddings")] * launch.uses("vllm>=0.11.1rc0")
    if launch.args.get("disable-sliding-window") and lengths[0]:
        lengths.append(shape.sliding_window)
    return min(filter(None, lengths), default=None)
