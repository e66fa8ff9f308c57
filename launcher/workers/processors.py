"""Load a pipeline's processor where torchvision is missing.

Transformers needs torchvision to prepare videos, which no pipeline asks of its processor.
"""

import sys
from typing import Any

import transformers


def class_named(name: str) -> Any:
    """Transformers' class, made to work without torchvision, or one that stands in for it."""
    kind = getattr(transformers, name)
    if not name.endswith("Processor") or transformers.utils.is_torchvision_available():
        return kind
    if name == "PixtralProcessor":  # FLUX.2 gives it text alone, which it hands to this tokenizer.
        return transformers.PreTrainedTokenizerFast
    if issubclass(kind, transformers.ProcessorMixin):
        kept = [part for part in kind.get_attributes() if part != "video_processor"]
        kind.get_attributes = classmethod(lambda _kind: kept)
    return kind


def make_loadable(index: dict[str, Any]) -> None:
    """Prepare the processors that a model_index.json names."""
    for entry in index.values():
        match entry:
            case ["transformers", str(name)] if name.endswith("Processor") and hasattr(transformers, name):
                kind = class_named(name)
                setattr(sys.modules["transformers"], name, kind)  # Its own imports replace that module.
