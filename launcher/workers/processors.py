"""Load a pipeline's processor where torchvision is missing.

Transformers needs torchvision to prepare videos, which no pipeline asks of its processor.
"""

import functools
import sys
from typing import Any

import transformers


@functools.cache
def make_loadable() -> None:
    if transformers.utils.is_torchvision_available() or not hasattr(
        transformers.ProcessorMixin, "get_attributes"
    ):
        return
    parts_of = transformers.ProcessorMixin.get_attributes.__func__

    def parts_without_video(kind: Any) -> list[str]:
        return [part for part in parts_of(kind) if part != "video_processor"]

    transformers.ProcessorMixin.get_attributes = classmethod(parts_without_video)
    # FLUX.2 gives its processor text alone, which goes straight to this tokenizer. Transformers replaces its
    # own module as it imports its processors, and diffusers looks in the new one.
    vars(sys.modules["transformers"])["PixtralProcessor"] = transformers.PreTrainedTokenizerFast
