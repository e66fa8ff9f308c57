"""Hydra's composition of config groups. The only use of its private names, hence the pin below 1.4.

`hydra.compose` spends most of its time on Hydra's own logging, launcher and sweeper settings, which
nothing here reads. This is the same defaults list and the same merge, without them.
"""

import re
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from launcher.config.schema import KEYS
from launcher.config.spelling import respelt
from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.files import load_yaml, read_text, yaml_fault
from launcher.core.tables import CONF

PACKAGE_LINE = re.compile(r"^#\s*@package\s+(\S+)", re.MULTILINE)


class SpellingLoader(yaml.SafeLoader):
    """Reads each number and switch as the text that it was written in."""


for _tag in ("int", "float", "bool", "timestamp"):
    SpellingLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


class TextSource(FileConfigSource):
    """Hydra's own source misses a `# @package` line that follows a byte-order mark or another comment."""

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        text = read_text(path)
        try:
            if not isinstance(document := load_yaml(text, path), dict | None):
                raise UsageError(f"{path} must hold keys and values")
            read = OmegaConf.to_container(OmegaConf.create(text))
        except yaml.YAMLError as problem:
            raise UsageError(f"{path} is not valid YAML: {yaml_fault(problem)}") from None
        header, group = PACKAGE_LINE.search(text), config_path.rpartition("/")[0]
        outside = [key for key in document or () if key in KEYS and f"{group}.{key}" not in KEYS]
        if group and outside and not header:
            raise UsageError(f"{path} sets {outside[0]}, so it needs a first line `# @package _global_`")
        # Hydra would put a file without that line wherever the file that builds on it goes.
        package = header[1] if header else group if group in KEYS else None
        place = (package or group).replace("_global_", "").replace("_group_", group).lstrip(".")
        config = OmegaConf.create(respelt(place, read, yaml.load(text, SpellingLoader)))
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})


@cached_for_call
def _loader(config_dirs: tuple[Path, ...]) -> ConfigLoaderImpl:
    version.setbase("1.3")
    loader = ConfigLoaderImpl(ConfigSearchPathImpl())
    sources = [TextSource("main", f"file://{folder}") for folder in (CONF, *config_dirs)]
    loader.repository.sources = [*sources, StructuredConfigSource("schema", "structured://")]
    return loader


def compose_groups(
    choices: dict[str, str], added: set[str], config_dirs: tuple[Path, ...], platform: str
) -> tuple[Any, dict[str, Any]]:
    """The config, and each group's final choice. `added` names the groups that config.yaml lacks."""
    loader = _loader(config_dirs)
    overrides = [
        Override(
            OverrideType.ADD if group in added else OverrideType.CHANGE,
            group,
            ValueType.ELEMENT,
            choice,
            input_line=f"{group}={choice}",
        )
        for group, choice in choices.items()
    ]
    repository = CachingConfigRepository(loader.repository)
    defaults = create_defaults_list(repository, "config", overrides, prepend_hydra=False, skip_missing=False)
    chosen, files = defaults.overrides.known_choices, []
    for file in defaults.defaults:
        files.append(file)
        # A model that another builds on brings its settings for the platform, which the other may change.
        group, _, name = str(file.config_path).partition("/")
        settings = f"model_platform/{name}_{platform}"
        if group == "model" and name != chosen.get("model") and repository.config_exists(settings):
            files += create_defaults_list(repository, settings, [], False, False).defaults
    return OmegaConf.to_container(loader._compose_config_from_defaults_list(files, repository)), chosen
