"""The facts of a diffusers pipeline: from its folder, from the hub, or from the shipped tables."""

import re
from collections.abc import Callable
from math import inf
from pathlib import Path

from msgspec.structs import replace

from launcher.core.recipe import recipe_for
from launcher.core.shape import ModelFacts
from launcher.core.spec import RunSpec
from launcher.facts import folders
from launcher.facts.diffusion import Configs, denoisers_in, diffusion_family, diffusion_shape, is_diffusion
from launcher.facts.fields import Config, count, items, section, word
from launcher.facts.folders import optional_config
from launcher.facts.names import name_of
from launcher.facts.weight_faults import components, pipeline_fault

INDEX = "model_index.json"
# The weights that from_pretrained takes, best first. A variant such as fp16 has a second dot.
STORED_AS = (re.compile(r"[^./]+\.safetensors"), re.compile(r"[^./]+\.bin"))


def configs_from(read: Callable[[str], Config]) -> Configs | None:
    """`read` gives a file of the pipeline by its path. None for another kind of model."""
    index = read(INDEX)
    denoiser = read(f"{denoisers_in(index)[0]}/config.json")
    if not (is_diffusion(index) or is_diffusion(denoiser)):
        return None
    return Configs(denoiser, index, read("vae/config.json"))


def pipeline_facts(source: str, configs: Configs, sizes: dict[str, float], spec: RunSpec) -> ModelFacts:
    index, shape = configs.index, diffusion_shape(configs, sizes, spec.backend)
    unknown = f"{source} has no transformer of a known form, so heads and memory were not checked"
    return ModelFacts(
        source,
        diffusion=shape,
        family=diffusion_family(index or configs.denoiser, spec.backend),
        notes=() if shape else (unknown,),
        saved_from=word(index, "_name_or_path") or word(configs.denoiser, "_name_or_path"),
        pipeline=word(index, "_class_name"),
        index=index,
    )


def from_folder(folder: Path, configs: Configs, spec: RunSpec, whole: bool) -> ModelFacts:
    """`whole` is true when the folder must hold the weights too."""
    replaced = {"transformer": spec.model.transformer, "transformer_2": spec.model.transformer_2}
    names = tuple(components(configs.index)) if whole else ()
    if pipeline_fault(folder, names):
        names = tuple(name for name in names if not replaced.get(name))
    parts = [folder / name for name in names]
    sizes = {} if pipeline_fault(folder, names) else {part.name: folders.loaded_gib(part) for part in parts}
    facts = pipeline_facts(str(folder), configs, sizes, spec)
    if facts.diffusion is None:
        return facts
    stated = {
        part.name: section(optional_config(part / "config.json"), "quantization_config") for part in parts
    }
    quantizers = {
        name: word(config, "quant_method") or "unknown" for name, config in stated.items() if config
    }
    shape = replace(
        facts.diffusion,
        quantized=facts.diffusion.quantized or bool(quantizers),
        quantizers=quantizers,
        fp8_gib={name: gib for name in sizes if (gib := folders.fp8_gib(folder / name))},
    )
    return replace(facts, diffusion=shape)


def from_listing(source: str, configs: Configs, files: dict[str, int], spec: RunSpec) -> ModelFacts:
    """A file's size does not tell its number format, so a component counts as at most its usual size."""
    usual = shape.weights_gib if (shape := diffusion_shape(configs, {}, spec.backend)) else {}
    stored: dict[str, float] = {}
    for name, size in files.items():
        part = name.partition("/")[0]
        stored[part] = min(stored.get(part, 0) + size / 2**30, usual.get(part, inf))
    facts = pipeline_facts(source, configs, stored, spec)
    if facts.diffusion and stored.keys() - usual.keys():
        return replace(facts, diffusion=replace(facts.diffusion, format_unknown=True))
    return facts


def from_hub(hub_id: str, revision: str, env: dict[str, str], spec: RunSpec) -> ModelFacts | None:
    from launcher.facts import hub

    def read(name: str) -> Config:
        found = hub.fetch_config(hub_id, revision, env, (name,))
        return {} if isinstance(found, str) else found

    if not (read(INDEX) and (configs := configs_from(read))):
        return None
    listing = hub.fetch_listing(hub_id, revision, env)
    entries = [] if isinstance(listing, str) else items(listing, "files")
    sizes = {word(one, "path") or "": count(one, "size") or 0 for one in entries if isinstance(one, dict)}
    files: dict[str, int] = {}
    for part in components(configs.index):
        sets = (
            [n for n in sizes if kind.fullmatch(n.removeprefix(f"{part}/")) and "/" in n]
            for kind in STORED_AS
        )
        files |= {name: sizes[name] for name in next(filter(None, sets), [])}
    return replace(from_listing("the hub", configs, files, spec), config=configs.denoiser)


def from_shipped(source: str, denoiser: Config, hub_id: str, spec: RunSpec) -> ModelFacts:
    """The table holds the transformer's config, and the family's recipe the rest."""
    recipe = recipe_for(diffusion_family(denoiser))
    card = recipe.checkpoint_named(name_of(hub_id)) or recipe.checkpoints[-1]
    index = {
        "_class_name": card.pipeline or recipe.pipeline,
        "transformer": ["diffusers", denoiser["_class_name"]],
    }
    vae = recipe.parts["vae"].config
    configs = Configs(denoiser, index | card.index, (vae if isinstance(vae, dict) else {}) | card.vae)
    return replace(pipeline_facts(source, configs, {}, spec), config=denoiser)
