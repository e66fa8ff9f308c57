"""Remember the last prompts' embeddings, so that a repeated prompt does not fetch an offloaded encoder."""

from functools import wraps
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

REMEMBERED = 4  # a prompt and its negative one, twice over. Each takes a few MiB of the device.
PLAIN = (str, int, float, type(None), torch.device, torch.dtype)


def remember_prompts(pipeline: Any) -> None:
    encode = getattr(pipeline, "encode_prompt", None)
    if encode is None:
        return
    recent: dict[str, Any] = {}

    @wraps(encode)
    def encode_prompt(*args: Any, **kwargs: Any) -> Any:
        if not all(isinstance(leaf, PLAIN) for leaf in tree_leaves((args, kwargs))):
            return encode(*args, **kwargs)
        key = repr((args, kwargs))
        recent[key] = recent.pop(key) if key in recent else _copy(encode(*args, **kwargs))
        if len(recent) > REMEMBERED:
            del recent[next(iter(recent))]
        return _copy(recent[key])

    pipeline.encode_prompt = encode_prompt


def _copy(value: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.clone, value)
