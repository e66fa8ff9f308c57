"""What the estimate and its fixes make of offloading, quantising, tiling and video."""

import json
import math
from itertools import pairwise

import pytest
from helpers import codes, dry

pytestmark = pytest.mark.usefixtures("own_cache")
CARD = "platform=cuda platform.device=RTX-4090"


def parts(words):
    return dry(f"platform=cuda platform.device=H200 {words}").launch.memory.components


def pipeline_folder(folder, stored, **config):
    """A transformer of 2**30 weights, whose file is all holes."""
    (folder / "transformer").mkdir()
    index = {"_class_name": "FluxPipeline", "transformer": ["diffusers", "FluxTransformer2DModel"]}
    (folder / "model_index.json").write_text(json.dumps(index))
    config |= {"num_attention_heads": 24, "attention_head_dim": 128, "num_layers": 1}
    (folder / "transformer/config.json").write_text(json.dumps(config))
    header = json.dumps({"w": {"dtype": stored, "shape": [2**30], "data_offsets": [0, 2**30]}}).encode()
    with (folder / "transformer/diffusion_pytorch_model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(file.tell() + 2**30)
    return f"model=flux model.path={folder}"


def test_each_way_to_offload_needs_less_than_the_last():
    totals = [
        sum(parts(f"model=flux engine.offload={mode}").values())
        for mode in ("none", "encoder", "model", "group")
    ]
    assert all(more > less + 1 for more, less in pairwise(totals))


def test_two_transformers_take_turns():
    both, one = (parts(f"model=wan2.2 engine.offload={mode}")["transformer"] for mode in ("encoder", "model"))
    assert both == pytest.approx(2 * one, rel=0.01)


def test_tp_splits_an_encoder_whose_heads_it_divides():
    whole, four, eight = (parts(f"model=qwen-image parallel.tp={tp}")["text encoders"] for tp in (1, 4, 8))
    assert four < 0.45 * whole
    assert eight == whole


@pytest.mark.parametrize(("method", "gib"), [("fp8", 19.1), ("int8", 19.1), ("nf4", 10.9)])
def test_quantised_weights(method, gib):
    assert parts(f"model=qwen-image engine.quantization={method}")["transformer"] == pytest.approx(
        gib, rel=0.02
    )


def test_stored_fp8_doubles_only_where_it_has_to(tmp_path):
    model = pipeline_folder(tmp_path, "F8_E4M3")
    assert parts(model)["transformer"] == 1
    assert parts(f"{model} backend=xdit")["transformer"] == 2
    assert dry(f"{model} platform=npu").launch.memory.components["transformer"] == 2


def test_a_quantised_folder_is_sized_by_its_files(tmp_path):
    model = pipeline_folder(tmp_path, "U8", quantization_config={"quant_method": "bitsandbytes"})
    memory = dry(f"{model} {CARD} engine.dtype=float32").launch.memory
    assert (memory.components["transformer"], memory.unmodelled) == (1, ())
    assert "quantization-with-tp" in codes(dry(f"{model} {CARD} parallel=tp2"))
    assert "quantization-method" in codes(dry(f"{model} {CARD} engine.quantization=fp8"))


def test_a_video_needs_memory_for_its_tokens_and_its_step_cache():
    def working(words):
        return parts(f"model=wan2.2 engine.vae_tiling=true {words}")["activations"]

    assert working("image.frames=81") > 3 * working("image.frames=17")
    assert working("engine.cache=dbcache") > working("") > 3 * working("parallel=usp4")


def test_tiling_is_offered_only_where_nothing_exact_would_do_and_says_what_it_costs():
    usual = dry(f"model=flux {CARD} parallel=usp4").findings[0]
    assert usual.overrides == ("engine.offload=model",)
    words = f"model=flux {CARD} platform.devices=1 parallel=single image.height=4096 image.width=4096"
    huge = dry(words).findings[0]
    assert "engine.vae_tiling=true" in huge.overrides
    assert "changes the picture" in huge.fix
    assert dry([*words.split(), *huge.overrides]).verdict == "accept"
    assert not dry(f"{words} parallel=auto").launch.spec.engine.vae_tiling


def test_the_cost_of_offloading_follows_how_often_weights_are_fetched():
    from launcher.judge.layouts.cost import cost

    modes = ("none", "encoder", "model", "group", "sequential")
    launches = [dry(f"model=flux {CARD} engine.offload={mode}").launch for mode in modes]
    seconds = [cost(launch, launch.memory).seconds for launch in launches]
    assert seconds == sorted(set(seconds))
    assert math.isclose(seconds[0], seconds[1], rel_tol=0.1)
