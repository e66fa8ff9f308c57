"""Write tiny seeded checkpoints, sound and broken, under the folder that is given."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

SIZES = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 320}
SIZES |= {"max_position_embeddings": 256, "bos_token_id": 0, "eos_token_id": 1}
DECODER = SIZES | {"intermediate_size": 512, "num_key_value_heads": 2}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
ATTENTION = "model.layers.1.self_attn"


def byte_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def write(name, model_type, sizes, changes=None, maker=AutoModelForCausalLM):
    """`changes` are tensors to put in the checkpoint, or None for one to take out."""
    torch.manual_seed(0)
    folder = Path(sys.argv[1], name)
    maker.from_config(AutoConfig.for_model(model_type, **sizes), dtype=torch.bfloat16).save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    if changes:
        file = folder / "model.safetensors"
        tensors = load_file(file) | changes
        save_file({key: one.clone() for key, one in tensors.items() if one is not None}, file)


if __name__ == "__main__":
    write("llama", "llama", DECODER)
    write("llama-missing-tensor", "llama", DECODER, {"model.norm.weight": None})
    write("llama-unknown-tensor", "llama", DECODER, {f"{ATTENTION}.gate.weight": torch.ones(64)})
    write("llama-misshapen-tensor", "llama", DECODER, {f"{ATTENTION}.o_proj.weight": torch.ones(128, 256)})
    heads = {"hidden_size": 384, "num_attention_heads": 6, "num_key_value_heads": 3}
    write("llama-three-kv-heads", "llama", DECODER | heads)
    write("llama-odd-width", "llama", DECODER | {"intermediate_size": 511})
    write("qwen3-moe", "qwen3_moe", DECODER | EXPERTS)
    write("gpt2", "gpt2", SIZES)
    write("bert", "bert", SIZES | {"intermediate_size": 512}, maker=AutoModel)
    Path(sys.argv[1], "made").touch()
