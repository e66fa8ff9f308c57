"""The FP8 weights of a single file, with or without scales."""

import re

import torch
from job_file import WorkerError
from torch import Tensor, nn

FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
WEIGHT_SCALE = re.compile(r"(.+)\.(scale_weight|weight_scale)")
# The layers compute in 16 bits, so their inputs need no scale.
NOT_NEEDED = re.compile(r"(.*\.)?(scale_input|input_scale|scaled_fp8|comfy_quant)")


class Fp8Linear(nn.Linear):
    """Keeps one byte a weight, and widens them for each call. As plain bytes, no cast can touch them."""

    def __init__(self, like: nn.Linear, weight: Tensor, scale: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(like.in_features, like.out_features, like.bias is not None, "meta")
        self.format, self.compute_dtype = weight.dtype, dtype
        self.weight = nn.Parameter(weight.view(torch.uint8), requires_grad=False)
        self.row_scale = None if scale is None else nn.Parameter(scale, requires_grad=False)

    def widened(self, dtype: torch.dtype) -> Tensor:
        return widened(self.weight.view(self.format), self.row_scale, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, self.widened(self.compute_dtype), self.bias)


def widened(weight: Tensor, scale: Tensor | None, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype) if scale is None else (weight.float() * scale).to(dtype)


def take_scales(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Take the scales out of a file's tensors. Each becomes a column, with one scale for each row."""
    scales = {}
    for key in list(tensors):
        if found := WEIGHT_SCALE.fullmatch(key):
            name, scale = f"{found[1]}.weight", tensors.pop(key)
            weight = tensors.get(name)
            if weight is None or not weight.is_floating_point() or scale.numel() not in (1, len(weight)):
                raise WorkerError(f"{key} is not one FP8 scale for the tensor or for each row")
            column = scale.float().reshape(-1, *[1] * (weight.dim() - 1))
            scales[name] = column.expand(len(weight), *column.shape[1:]).contiguous()
        elif NOT_NEEDED.fullmatch(key):
            del tensors[key]
        elif re.search(r"\.weight[._]", key):
            raise WorkerError(f"{key} is of a quantised format that cannot be read from a single file")
    return scales
