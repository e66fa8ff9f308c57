"""From a spec back to overrides, or to a config file, that compose to the same launch."""

import re

import yaml

from launcher.config.compose import Point, config_of, groups
from launcher.config.edit import flattened, literal, with_value
from launcher.config.schema import Config, to_config, to_spec
from launcher.core.findings import Changes
from launcher.core.spec import RunSpec

COSMETIC = re.compile(r"model\.(name|layout\.)")


def _changes(spec: RunSpec, base: RunSpec) -> Changes:
    old, new = flattened(to_config(base)), flattened(to_config(spec))
    removed: Changes = {key: None for key in old if key not in new and old[key] is not None}
    changed = {key: literal(value) for key, value in new.items() if value != old.get(key)}
    return {key: value for key, value in (removed | changed).items() if not COSMETIC.match(key)}


def overrides_of(spec: RunSpec) -> list[str]:
    # A preset for a language model has settings that the command did not ask for.
    model = spec.model.family if spec.model.family in groups()["model"] else "hf"
    choices: dict[str, str | None] = {"model": model, "platform": spec.platform.name}
    base = to_spec(config_of(Point(choices)))
    changes = _changes(spec, base)
    if changes.get("model.like", "") is None and "model.path" not in changes:
        del changes["model.like"]
    return Point(choices, changes).overrides


def config_file(spec: RunSpec) -> str:
    config: Config = {"model": {"name": spec.model.name}, "platform": {"name": spec.platform.name}}
    for key, value in _changes(spec, RunSpec()).items():
        config = with_value(config, key, value)
    return "# @package _global_\n" + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
