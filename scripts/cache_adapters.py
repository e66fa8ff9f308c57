"""Write conf/tables/diffusers/cache_adapters.yaml, by showing each of cache-dit's adapters every model."""

import logging
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import diffusers.models.transformers
import diffusers.models.unets
import torch
import yaml
from cache_dit import BlockAdapterRegister

TABLE = Path(__file__).resolve().parent.parent / "conf/tables/diffusers/cache_adapters.yaml"
HEADER = """\
# Made by scripts/cache_adapters.py. cache-dit takes the first of these that a pipeline's class starts with,
# and that adapter takes only the transformers beside it.
"""


def hollow(model: Any) -> Any:
    """Passes for that class, and has an empty list of blocks under any name."""
    members = {"__module__": model.__module__, "__getattr__": lambda _self, _name: torch.nn.ModuleList()}
    return object.__new__(type(model.__name__, (model,), members))


def accepts(adapter: Any, model: Any) -> bool:
    try:
        adapter(SimpleNamespace(transformer=model, prior=model), skip_post_init=True)
    except AssertionError:
        return False
    return True


def table_text() -> str:
    members = vars(diffusers.models.transformers) | vars(diffusers.models.unets)
    classes = [one for one in members.values() if isinstance(one, type)]
    models = [hollow(one) for one in sorted(classes, key=lambda one: one.__name__)]
    pipelines = [name for name in dir(diffusers) if name.endswith("Pipeline")]
    table = {
        start: [type(model).__name__ for model in models if accepts(adapter, model)]
        for start, adapter in BlockAdapterRegister._adapters.items()
        if any(name.startswith(start) for name in pipelines)
    }
    return HEADER + yaml.safe_dump(table, sort_keys=False, default_flow_style=None, width=200)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    TABLE.write_text(table_text(), encoding="utf-8")
