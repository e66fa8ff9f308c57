"""The tokenizer, and what the server builds on it. Often only the config is at hand."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from deep.guesses import PretenceError, Unknown, guess
from deep.trial import Trial

FILES = ("*tokenizer*", "vocab*", "*.model", "*tiktoken*", "tekken*")
TOKENIZER_MODULES = ("vllm.tokenizers.registry", "vllm.transformers_utils.tokenizer")  # by release
ABSENT = "the model's tokenizer is not on this machine"


def _is_absent(source: object) -> bool:
    folder = Path(str(source))
    return folder.is_dir() and not any(next(folder.glob(pattern), None) for pattern in FILES)


def do_without_one() -> None:
    """Transformers makes an empty tokenizer from a config alone, and the engine would refuse that."""
    from transformers import AutoTokenizer, PreTrainedTokenizerBase
    from transformers.processing_utils import ProcessorMixin

    def guard(owner: Any) -> None:
        load = owner.from_pretrained.__func__

        def load_if_there(cls: object, source: object, *args: Any, **kwargs: Any) -> Any:
            if _is_absent(source):
                guess(ABSENT)
                raise PretenceError(ABSENT)
            return load(cls, source, *args, **kwargs)

        owner.from_pretrained = classmethod(load_if_there)

    for owner in (AutoTokenizer, PreTrainedTokenizerBase, ProcessorMixin):
        guard(owner)
    for name in TOKENIZER_MODULES:
        if module := sys.modules.get(name):
            _defer(module)
    with suppress(ImportError):
        from vllm.config.reasoning import ReasoningConfig

        find_tokens = ReasoningConfig.initialize_token_ids
        ReasoningConfig.initialize_token_ids = lambda self, model_config: (
            None if _is_absent(model_config.tokenizer) else find_tokens(self, model_config)
        )


def _defer(module: Any) -> None:
    """Much of vLLM only keeps the tokenizer for later."""
    if load := vars(module).get("cached_get_tokenizer"):
        module.cached_get_tokenizer = lambda source, *args, **kwargs: (
            Unknown("the model's tokenizer") if _is_absent(source) else load(source, *args, **kwargs)
        )


def examine(config: Any, trial: Trial) -> None:
    if config.model_config.skip_tokenizer_init:
        return
    if _is_absent(config.model_config.tokenizer):
        trial.left_out.append("the tokenizer: it is not on this machine")
        return
    try:
        from vllm.v1.structured_output import StructuredOutputManager

        StructuredOutputManager(config)  # it loads the tokenizer, and gives it to the reasoning parser
        trial.passes("tokenizer")
    except Exception as error:
        if not trial.excuses(error, "the tokenizer"):
            raise
