"""A model's shape, from the configs and sizes of node 0's copy."""

from math import inf

from msgspec.structs import replace

from launcher.core.shape import DiffusionShape, ModelFacts
from launcher.core.spec import RunSpec
from launcher.facts.diffusion import diffusion_shape, is_diffusion
from launcher.facts.fields import Config
from launcher.facts.hosts.weights import weights_on_hosts
from launcher.facts.models import config_facts, pipeline_facts, with_side_files


def from_node_0(spec: RunSpec) -> ModelFacts | None:
    weights = weights_on_hosts(spec)[0]
    configs, source = weights.configs, f"{spec.model.path} on {weights.host}"
    index, transformer = (configs.get(name, {}) for name in ("model_index.json", "transformer/config.json"))
    if is_diffusion(index) or is_diffusion(transformer):
        return pipeline_facts(source, index, transformer, _listed_shape(transformer, weights.loaded))
    if not configs.get("config.json"):
        return None
    facts = with_side_files(
        config_facts(configs["config.json"], source, spec), lambda name: configs.get(name, {})
    )
    is_whole = weights.loaded and not weights.commit and weights.loaded.keys() >= set(weights.indexed)
    return replace(facts, stored_gib=sum(weights.loaded.values()) / 2**30) if is_whole else facts


def _listed_shape(transformer: Config, files: dict[str, int]) -> DiffusionShape | None:
    """A file's size does not tell its number format, so a component counts as at most its usual size."""
    usual = shape.weights_gib if (shape := diffusion_shape(transformer, {})) else {}
    stored: dict[str, float] = {}
    for name, size in files.items():
        part = name.partition("/")[0]
        stored[part] = min(stored.get(part, 0) + size / 2**30, usual.get(part, inf))
    return diffusion_shape(transformer, stored)
