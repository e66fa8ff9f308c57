"""The judges can tell a good launch from a bad one."""

import json


def test_vllm_judge(vllm_judge, tiny_model):
    good = vllm_judge(["vllm", "serve", "m", "-tp", "2", "-O1", "--max-model-len", "1k"], model=tiny_model)
    assert good.accepted, good.error
    assert (good.tp, good.graph_mode, good.max_model_len, good.dtype) == (2, "PIECEWISE", 1000, "bfloat16")
    assert vllm_judge(["m"], model=tiny_model).graph_mode == "FULL_AND_PIECEWISE"
    assert "attention heads" in vllm_judge(["m", "-tp", "3"], model=tiny_model).error
    assert "available GPUs" in vllm_judge(["m", "-tp", "4"], model=tiny_model, devices=2).error
    assert "unrecognized arguments" in vllm_judge(["m", "--no-such-flag"], model=tiny_model).error


def test_vllm_judge_on_a_second_node(vllm_judge, tiny_model):
    argv = ["m", "-tp", "2", "--nnodes", "2", "--node-rank", "1", "--headless", "--master-addr", "127.0.0.1"]
    follower = vllm_judge(argv, model=tiny_model, devices=1)
    assert follower.accepted, follower.error
    assert (follower.nnodes, follower.node_rank, follower.headless) == (2, 1, True)


def test_omni_judge_on_diffusion(omni_judge):
    model = {"model_index.json": {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.34.0"}}
    argv = ["vllm", "serve", "m", "--omni", "--usp", "2", "--cfg-parallel-size", "2"]
    good = omni_judge(argv, model=model)
    assert good.accepted, good.traceback
    assert [(stage["ulysses"], stage["cfg"], stage["world_size"]) for stage in good.stages] == [(2, 2, 4)]
    assert "requires 4 device" in omni_judge(argv, model=model, devices=2).error


def test_omni_judge_on_stages(omni_judge):
    config = {"architectures": ["Qwen3OmniMoeForConditionalGeneration"], "model_type": "qwen3_omni_moe"}
    argv = ["vllm", "serve", "m", "--omni"]
    layouts = {}
    for platform in ("cuda", "npu"):
        verdict = omni_judge(argv, config=config, platform=platform)
        assert verdict.accepted, verdict.traceback
        layouts[platform] = [
            (stage["devices"], stage["tp"], stage["memory_share"]) for stage in verdict.stages
        ]
    assert layouts["cuda"] == [("0", 1, 0.9), ("1", 1, 0.6), ("1", 1, 0.1)]
    assert layouts["npu"] == [("0,1", 2, 0.6), ("2", 1, 0.6), ("2", 1, 0.3)]
    too_wide = ["--stage-overrides", json.dumps({"0": {"tensor_parallel_size": 2}})]
    assert "device" in omni_judge(argv + too_wide, config=config).error


def test_xfuser_judge(xfuser_judge):
    flux = ["xdit", "--model", "FLUX.1-dev", "--prompt", "a cat"]
    good = xfuser_judge([*flux, "--ulysses_degree", "2", "--ring-degree", "2"])
    assert good.accepted, good.traceback
    assert (good.processes, good.ulysses, good.ring) == (4, 2, 2)
    assert "tensor_parallel" in xfuser_judge([*flux, "--tensor_parallel_degree", "2"]).error
    library = ["--model", "m", "--tensor_parallel_degree", "2", "--data_parallel_degree", "2"]
    assert xfuser_judge(library, processes=4).accepted
    assert "must be equal" in xfuser_judge(library, processes=8).error
