"""The tensors that a served model's rehearsal hands to vLLM's loader."""

from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.slow


def test_only_the_text_models_later_layers_are_left_out(tmp_path):
    import torch
    from safetensors.torch import save_file
    from served.miniature_weights import first_layers

    kept = ["lm_head.weight", "model.layers.1.mlp.experts.7.w", "visual.blocks.3.w", "mtp.layers.2.w"]
    later = ["model.layers.2.w", "model.layers.3.w", "model.layers.4.eh_proj.w"]
    for shard, names in enumerate((kept[:2] + later, kept[2:])):
        save_file({name: torch.ones(1) for name in names}, tmp_path / f"model-{shard}.safetensors")
    config = SimpleNamespace(hf_text_config=SimpleNamespace(num_hidden_layers=2))
    assert set(dict(first_layers([f"{tmp_path}/model-*.safetensors"], 4, config))) == set(kept)


def test_seeded_weights_are_a_checkpoint_that_loads(tmp_path):
    import torch
    from safetensors.torch import save_file
    from served.miniature_weights import seeded
    from transformers import MixtralConfig, MixtralForCausalLM

    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 500}
    config = MixtralConfig(architectures=["MixtralForCausalLM"], tie_word_embeddings=True, **sizes)
    tensors = dict(seeded(SimpleNamespace(hf_config=config, dtype=torch.float32)))
    experts = [tensors[f"model.layers.0.block_sparse_moe.experts.{n}.w1.weight"] for n in (0, 1)]
    assert not torch.equal(*experts) and "lm_head.weight" not in tensors
    save_file(tensors, tmp_path / "model.safetensors")
    config.save_pretrained(tmp_path)
    model, loading = MixtralForCausalLM.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(loading.values())
    one, other = model(torch.tensor([[1, 2, 9], [3, 4, 9]])).logits[:, -1]
    assert 0.5 < one.std() < 2 and (one - other).std() > 0.5  # neither flat nor blind to the context
