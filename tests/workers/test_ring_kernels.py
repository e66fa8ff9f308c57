"""Each platform's ring kernel, as far as it can be checked without its hardware."""

import sys
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.slow

SCALE = 0.3


@pytest.fixture
def tensors():
    """Queries, keys and values with heads first, and with fewer keys than queries."""
    import torch

    generator = torch.Generator().manual_seed(0)
    return [torch.randn(2, tokens, 3, 16, generator=generator).transpose(1, 2) for tokens in (7, 5, 5)]


def assert_is_attention(result, query, key, value):
    import torch

    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, scale=SCALE)
    torch.testing.assert_close(tuple(result), (expected, (query @ key.mT * SCALE).logsumexp(-1)))


def test_the_cpu_kernel(tensors):
    from splits import ring_kernels

    assert_is_attention(ring_kernels.on_cpu(*tensors, SCALE), *tensors)


def fusion_attention(query, key, value, head_num, input_layout, pse=None, padding_mask=None, *, scale=1.0):
    """Stands in for `npu_fusion_attention`, with the names and shapes of torch-npu 2.13's meta kernel."""
    assert (input_layout, head_num) == ("BNSD", query.shape[1])
    scores = query @ key.mT * scale
    row_max = scores.amax(-1, keepdim=True)
    row_sum = (scores - row_max).exp().sum(-1, keepdim=True)
    return scores.softmax(-1) @ value, row_max.repeat(1, 1, 1, 8), row_sum.repeat(1, 1, 1, 8), None, 0, 0, 0


@pytest.mark.parametrize(("chip", "operator"), [("Ascend910B2", fusion_attention), ("Ascend310P3", None)])
def test_the_npu_kernel_against_a_stand_in(tensors, monkeypatch, chip, operator):
    from splits import ring_kernels

    npu = SimpleNamespace(get_device_name=lambda: chip)
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace(npu=npu, npu_fusion_attention=operator))
    assert_is_attention(ring_kernels.on_npu(*tensors, SCALE), *tensors)


@pytest.mark.parametrize("capability", [(7, 0), (9, 0)])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_cuda_kernels_have_the_right_shapes_on_torchs_meta_device(
    tensors, monkeypatch, capability, dtype
):
    import torch
    from splits import ring_kernels

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _device: capability)
    out, log_sum_exp = ring_kernels.on_cuda(
        *(one.to("meta", getattr(torch, dtype)) for one in tensors), SCALE
    )
    assert (out.shape, log_sum_exp.shape) == ((2, 3, 7, 16), (2, 3, 7))
