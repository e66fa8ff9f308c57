"""The draft that speculative decoding loads beside the model."""

import re
from typing import NamedTuple

from launcher.backends.vllm.install import uses_modelscope
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape, ModelFacts
from launcher.facts.disk import located
from launcher.facts.fields import count, section, word
from launcher.facts.folders import exists
from launcher.facts.language import language_shape
from launcher.facts.models import find_companion

WITHOUT_WEIGHTS = ("ngram", "[ngram]", "ngram_gpu", "suffix", "extract_hidden_states", "custom_class")
MTP_LAYER_KEYS = ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules")
# In a draft's path, or in its class and model type, these make vLLM choose another method than draft_model.
SPECIAL_PATH = re.compile(r"eagle[-3]|dflash|dspark", re.I)
SPECIAL_CLASS = re.compile(r"eagle|medusa|mtp|nextn|specul|dflash|dspark|dfly|assistant|draftmodel", re.I)
PROPOSER_CLASS = re.compile(r"\w+(\.[A-Za-z_]\w*)+")


class Draft(NamedTuple):
    method: str | None  # as given
    path: str | None  # None where it is part of the model's own checkpoint
    facts: ModelFacts

    @property
    def shape(self) -> LanguageShape | None:
        found = self.facts.language
        nested = found and section(found.config, "transformer_layer_config")  # the speculators format
        return language_shape(nested) if nested else found

    @property
    def is_mtp(self) -> bool:
        """Of a whole checkpoint that has MTP layers, vLLM takes only those."""
        has_layers = self.shape and count(self.shape.config, *MTP_LAYER_KEYS)
        return (self.method or "").endswith("mtp") or bool(has_layers and "eagle" not in (self.method or ""))

    @property
    def is_plain(self) -> bool:
        """Whether it is certainly a whole language model, which drafts without the target's states."""
        found = self.facts.language
        if not found or self.facts.guessed or self.is_mtp or self.method not in (None, "draft_model"):
            return False
        names = f"{found.architecture} {found.model_type}"
        special = SPECIAL_PATH.search(self.path or "") or SPECIAL_CLASS.search(names)
        marked = found.config.keys() & {"speculators_config", "draft_vocab_size", "medusa_num_heads"}
        return bool(found.architecture) and not (special or marked)


def draft_of(launch: Launch, args: Args) -> Draft | None:
    """`args` holds the flags in every spelling. None where speculation is off, or loads no weights."""
    config = section(args, "speculative-config")
    method, path = word(config, "method"), word(config, "model") or word(args, "speculative-model")
    if not (method or path) or method in WITHOUT_WEIGHTS or path in WITHOUT_WEIGHTS:
        return None
    if path is None or path == launch.spec.model.path:
        return Draft(method, None, ModelFacts())
    if method is None and PROPOSER_CLASS.fullmatch(path):
        return None
    if (found := located(launch, path)) and exists(found):
        path = str(found)
    secrets = None if launch.pasted else launch.secrets
    facts = find_companion(path, word(config, "revision"), launch.spec, secrets, uses_modelscope(launch.spec))
    return Draft(method, path, facts)
