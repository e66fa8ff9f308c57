"""Build one component from its config, with random weights that show a wrong split."""

from collections.abc import Sequence
from typing import Any

import diffusers
import processors
import tokenizers
import torch
import transformers

END = 257  # The tokens after the 256 bytes are the padding and the end.
CHAT_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}{{ part.text }}{% endfor %}{% endif %}{% endfor %}"
)
# Default weights make attention almost uniform, and then any split of the keys gives the same picture.
QUERY_GAIN = 2.0
VALUE_GAIN = 4.0


def is_part(value: Any) -> bool:
    return isinstance(value, dict) and "class" in value


def build_part(described: dict[str, Any]) -> Any:
    config = dict(described)
    name = config.pop("class")
    if name == "bytes":
        return byte_tokenizer(**config)
    if hasattr(diffusers, name):
        return with_lively_decoder(getattr(diffusers, name)(**config))
    processors.make_loadable()
    kind = getattr(transformers, name)
    if issubclass(kind, transformers.PreTrainedModel):
        return kind(kind.config_class(**config))
    if issubclass(kind, transformers.ProcessorMixin):
        return kind(**{name: build_part(config[name]) for name in kind.get_attributes()})
    return kind(**config)


@torch.no_grad()
def sharpen(denoiser: torch.nn.Module) -> None:
    """Make each query prefer a few keys, and make the picture depend on what attention finds."""
    for name, module in denoiser.named_modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.normal_(std=module.in_features**-0.5)
        if getattr(module, "weight", None) is None:
            continue
        if name.endswith(("to_q", "add_q_proj", "norm_q", "norm_added_q")):
            module.weight.mul_(QUERY_GAIN)
        if name.endswith(("to_v", "add_v_proj")):
            module.weight.mul_(VALUE_GAIN)


def with_lively_decoder(part: Any) -> Any:
    """A video decoder's default weights give nearly the same grey for any input."""
    layers = list(part.decoder.modules()) if hasattr(part, "decoder") else []
    if any(isinstance(layer, torch.nn.Conv3d) for layer in layers):
        for layer in layers:
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d):
                torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return part


def byte_tokenizer(max_length: int, special: Sequence[str] = ()) -> Any:
    """One token for each byte, so any text can be a prompt and its length shows."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: index for index, token in enumerate([*alphabet, "<pad>", "<end>", *special])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges=[]))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <end>", special_tokens=[("<end>", END)]
    )
    tokenizer.add_special_tokens(list(special))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        eos_token="<end>",
        model_max_length=max_length,
        chat_template=CHAT_TEMPLATE,
    )
