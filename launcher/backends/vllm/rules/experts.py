"""Expert parallelism and load balancing."""

import re
from collections.abc import Iterator

from launcher.backends.vllm.settings import capability, expert_ranks, number, word
from launcher.backends.vllm.support import lacks
from launcher.core.findings import Changes, Report, error
from launcher.core.launch import Launch
from launcher.rules.base import Topic

MAY_HOLD_EXPERTS = re.compile(r"expert|moe|block_configs")
NO_EPLB: Changes = {
    "engine.args.enable-eplb": None,
    "engine.args.eplb-config": None,
    "engine.args.num-redundant-experts": None,
}

rule = Topic(topic="vLLM: experts", kind="mirror", backends=("vllm",))


def _without_eplb(launch: Launch) -> Changes:
    return {key: None for key in NO_EPLB if key.removeprefix("engine.args.") in launch.args}


@rule("ep-dense", source="vllm config/model.py, _verify_with_expert_parallelism")
def ep_dense(launch: Launch) -> Iterator[Report]:
    """Expert parallelism needs a model with experts. They need not divide evenly among the ranks."""
    shape = launch.language
    if not (launch.parallel.ep and shape and shape.heads) or shape.experts:
        return
    stated = [key for key, value in shape.config.items() if value]
    if not MAY_HOLD_EXPERTS.search(" ".join([*stated, shape.model_type])):
        message = f"expert parallelism is on, and {shape.architecture or 'the model'} has no experts"
        yield error(
            message, "Turn it off.", {"parallel.ep": False}, {"parallel.ep": False} | _without_eplb(launch)
        )


@rule("eplb-layout", versions="vllm>=0.10", source="vllm config/parallel.py")
def eplb_layout(launch: Launch) -> Iterator[Report]:
    """The load balancer moves whole experts between ranks.

    So it needs ep and several ranks, and the experts with their redundant copies must divide evenly among
    those. From 0.34, vLLM picks the number of copies unless it is given.
    """
    redundant, ranks = number(launch, "num-redundant-experts"), expert_ranks(launch)
    experts = launch.language and launch.language.experts
    if not launch.args.get("enable-eplb"):
        if redundant:
            message = f"{redundant} redundant experts are asked for without the load balancer"
            yield error(message, "Drop them, or turn it on.", _without_eplb(launch))
    elif not launch.parallel.ep:
        options = ({"parallel.ep": True}, _without_eplb(launch))
        yield error("the expert load balancer needs expert parallelism", "Turn that on.", *options)
    elif ranks == 1:
        yield error(
            "the expert load balancer needs more than one rank", "Turn it off.", _without_eplb(launch)
        )
    elif experts and (redundant is not None or launch.uses("vllm<0.34")):
        copies = redundant or 0
        if missing := -(experts.count + copies) % ranks:
            yield error(
                f"{experts.count} experts and {copies} redundant ones do not divide among {ranks} ranks",
                "Add redundant experts.",
                {"engine.args.eplb-config.num_redundant_experts": copies + missing},
                _without_eplb(launch),
            )


@rule("eplb-unsupported", source="vllm v1/worker/gpu_model_runner.py, eplb_step")
def eplb_unsupported(launch: Launch) -> Iterator[Report]:
    """The load balancer drives an interface, MixtureOfExperts, that only some of vLLM's model classes have.

    Without it the workers assert after loading, or, with the newer model runner, nothing is balanced.
    """
    shape = launch.language
    if (
        launch.args.get("enable-eplb")
        and shape
        and shape.experts
        and lacks(launch, "eplb", shape.architecture)
    ):
        message = f"{shape.architecture} lacks the interface for expert load balancing (EPLB) in this release"
        yield error(message, "Turn it off.", _without_eplb(launch))


@rule(
    "awq-with-ep",
    platforms=("cuda",),
    versions="vllm>=0.8,<0.8.5",
    source="https://github.com/vllm-project/vllm/issues/15760",
)
def awq_with_ep(launch: Launch) -> Iterator[Report]:
    """AWQ's Marlin kernel, which serves ranks with at most 32 experts, has no ep before 0.8.5."""
    shape, ranks = launch.language, expert_ranks(launch)
    if not (shape and shape.experts and shape.quantization and launch.parallel.ep and ranks > 1):
        return
    marlin = (capability(launch) or 0) >= 8 and launch.spec.engine.quantization in (None, "awq_marlin")
    if marlin and shape.quantization.method == "awq" and shape.experts.count <= 32 * ranks:
        yield error("this release's AWQ experts have no ep", "Drop ep, or upgrade.", {"parallel.ep": False})


@rule(
    "mega-moe", platforms=("cuda",), versions="vllm>=0.26", source="vllm models/deepseek_v4/nvidia/model.py"
)
def mega_moe(launch: Launch) -> Iterator[Report]:
    """DeepSeek-V4's MegaMoE backend needs ep, with the same number of experts on each rank."""
    shape, ranks = launch.language, expert_ranks(launch)
    if word(launch, "moe-backend") != "deep_gemm_mega_moe" or not (shape and shape.experts):
        return
    if shape.model_type != "deepseek_v4" or launch.args.get("enable-eplb"):
        return
    if not launch.parallel.ep:
        why = "needs expert parallelism"
    elif shape.experts.count % ranks:
        why = f"cannot share {shape.experts.count} experts equally among {ranks} ranks"
    else:
        return
    yield error(
        f"the MegaMoE backend {why}", "Let vLLM choose the backend.", {"engine.args.moe-backend": None}
    )
