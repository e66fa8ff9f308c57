"""On two ranks: one pass of each tiny transformer, split by each axis that it has and whole.

    split_passes.py 2 RESULTS [CASE...]

RESULTS gets, for each case and axis, the largest error as a share of the output's spread, with the
exchange and without it. Where the split failed, it gets the traceback.
"""

import copy
import json
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

sys.path.insert(0, str(Path(__file__).parents[2] / "launcher" / "workers"))

import tiny_transformers
from forked_ranks import on_each_rank
from job_file import Degrees, Job
from ranks import join
from splits import cuts, exchange, guidance
from splits.layout import mesh_of, split
from splits.tensor import can_split_encoder, split_weights
from splits.token_plans import token_plan
from splits.weight_plans import planner_for


def own_copies(tensor, group, dim=0):
    return torch.cat([tensor] * group.size(), dim)


# What each axis sends, replaced by what the rank already has.
WITHOUT_EXCHANGE = {
    "ulysses": (exchange, "all_to_all", lambda tensor, group: tensor),
    "ring": (exchange, "all_gather", own_copies),
    "tp": (cuts, "all_sum", lambda tensor, group: tensor * group.size()),
    "cfg": (guidance, "all_gather", own_copies),
}
# Their pipelines make both passes in one batch, with a rope, a list, a mask or two outputs to mind.
HALVED = (
    "BriaFiboTransformer2DModel",
    "CogVideoXTransformer3DModel",
    "ErnieImageTransformer2DModel",
    "HiDreamImageTransformer2DModel",
    "HunyuanDiT2DModel",
    "LTX2VideoTransformer3DModel",
    "MochiTransformer3DModel",
    "UNetMotionModel",
    "ZImageTransformer2DModel",
)


def axes_of(model):
    has_tp = planner_for(type(model).__name__) or model._tp_plan
    return (
        ["cfg"] * (type(model).__name__ in HALVED)
        + ["ulysses", "ring"] * bool(token_plan(type(model)))
        + ["tp"] * bool(has_tp)
    )


def output(model, inputs):
    return torch.cat(
        [one.flatten() for one in tree_leaves(model(**copy.deepcopy(inputs), return_dict=False))]
    )


def compare(whole, inputs, axis):
    job = Job("pipeline", "", "cpu", "float32", Degrees(**{axis: 2}), [])
    model, expected = copy.deepcopy(whole), output(whole, inputs)
    if "input_ids" not in inputs:
        split(SimpleNamespace(transformer=model), job, join(job))
    elif can_split_encoder(model, 2):
        split_weights(model, mesh_of(job, join(job))["tp"])

    def error():
        return float((output(model, inputs) - expected).abs().max() / expected.std())

    with mock.patch.object(*WITHOUT_EXCHANGE[axis]):
        without = error()
    size = sum(one.numel() for one in model.parameters()) / sum(one.numel() for one in whole.parameters())
    return {"error": error(), "without": without, "size": size}


def main(results, *cases):
    found = {}
    for case in cases or tiny_transformers.CASES:
        whole = tiny_transformers.build(case)
        for axis in axes_of(whole):
            try:
                found[f"{case} {axis}"] = compare(whole, tiny_transformers.CASES[case][1], axis)
            except Exception:
                found[f"{case} {axis}"] = traceback.format_exc()
    for name in tiny_transformers.ENCODERS:
        inputs = tiny_transformers.WORDS | {"use_cache": False}
        found[f"{name} tp"] = compare(tiny_transformers.build_encoder(name), inputs, "tp")
    if torch.distributed.get_rank() == 0:
        Path(results).write_text(json.dumps(found))


if __name__ == "__main__":
    with torch.no_grad():
        on_each_rank(main)
