"""FLUX.1: guidance is a distilled input, so there is no second pass for cfg to take."""

from launcher.core.recipe import Recipe, Route
from launcher.recipes.evidence import (
    CONFIG_ONLY,
    DIFFUSERS_RUN,
    NO_NPU_PIPEFUSION,
    OMNI_IGNORES,
    OMNI_NO_DP,
    XDIT_RUN,
)

NO_CFG = {"cfg": "FLUX makes one pass per step, so there is no second pass to run beside it"}

RECIPE = Recipe(
    "FLUX",
    "image",
    (
        Route("diffusers", ("cuda", "npu", "cpu"), ("dp", "tp", "ulysses", "ring"), DIFFUSERS_RUN, NO_CFG),
        Route("xdit", ("cuda",), ("dp", "tp", "ulysses", "ring", "pipefusion"), XDIT_RUN, NO_CFG),
        Route(
            "xdit",
            ("npu",),
            ("dp", "tp", "ulysses", "ring"),
            XDIT_RUN,
            NO_CFG | {"pipefusion": NO_NPU_PIPEFUSION},
        ),
        Route(
            "vllm-omni",
            ("cuda", "npu"),
            ("tp", "cfg"),
            CONFIG_ONLY,
            OMNI_NO_DP | {"ulysses": OMNI_IGNORES, "ring": OMNI_IGNORES},
            serves=True,
        ),
    ),
    names=r"flux[._-]?1|flux[_-](dev|schnell)|^flux$",
)
