"""A model's context length, from its config."""

from launcher.facts.fields import Config, count, section, word

LENGTH_KEYS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_target_positions",
    "max_sequence_length",
    "max_seq_length",
    "seq_len",
)
ALREADY_SCALED = ("su", "longrope", "llama3")
YARN_KINDS = ("yarn", "deepseek_yarn", "deepseek_llama_scaling")


def derived_context(config: Config, scale_yarn: bool) -> int | None:
    stated = [length for key in LENGTH_KEYS if (length := count(config, key))]
    length = count(config, "model_max_length") or min(stated, default=None)
    if length is None or "gemma3" in (word(config, "model_type") or ""):
        return length
    factor = 1.0
    for rope in ropes_of(config):
        kind = word(rope, "rope_type", "type")
        if kind in ALREADY_SCALED or (kind in YARN_KINDS and not scale_yarn):
            continue
        if isinstance(given := rope.get("factor"), int | float) and 0 < given < 1e6:
            factor = given
        if kind == "yarn":
            length = count(rope, "original_max_position_embeddings") or length
    return int(length * factor) or None


def longest_context(config: Config) -> int | None:
    """What the most generous release allows."""
    return max(derived_context(config, True) or 0, derived_context(config, False) or 0) or None


def ropes_of(config: Config) -> list[Config]:
    """One set of parameters, or one for each type of layer."""
    rope = section(config, "rope_parameters", "rope_scaling")
    return [value for value in rope.values() if isinstance(value, dict)] or [rope]
