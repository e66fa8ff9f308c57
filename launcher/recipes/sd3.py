"""Stable Diffusion 3."""

from launcher.core.recipe import Recipe, Route
from launcher.recipes.evidence import (
    CONFIG_ONLY,
    DIFFUSERS_RUN,
    NO_NPU_PIPEFUSION,
    OMNI_IGNORES,
    OMNI_NO_DP,
    XDIT_RUN,
)

XDIT_AXES = ("dp", "tp", "cfg", "ulysses", "ring")

RECIPE = Recipe(
    "SD3",
    "image",
    (
        Route("diffusers", ("cuda", "npu", "cpu"), ("dp",), DIFFUSERS_RUN),
        Route("xdit", ("cuda",), (*XDIT_AXES, "pipefusion"), XDIT_RUN),
        Route("xdit", ("npu",), XDIT_AXES, XDIT_RUN, {"pipefusion": NO_NPU_PIPEFUSION}),
        Route(
            "vllm-omni",
            ("cuda", "npu"),
            ("tp", "cfg"),
            CONFIG_ONLY,
            OMNI_NO_DP | {"ulysses": OMNI_IGNORES, "ring": OMNI_IGNORES},
            serves=True,
        ),
    ),
    names=r"stable[_-]diffusion[_-]3|^sd3",
)
