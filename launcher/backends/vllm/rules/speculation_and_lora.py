"""Speculative decoding and LoRA."""

import re
from collections.abc import Iterator

from launcher.backends.vllm.settings import (
    number,
    speculation,
    whole,
)
from launcher.backends.vllm.support import lacks
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape
from launcher.rules.base import Topic

WITHOUT_MTP = ("llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "gpt_oss")
NOT_A_PLAIN_DRAFT = re.compile(r"eagle|medusa|mtp|nextn|specul|accelerator|ngram|suffix", re.I)
PLAIN_DRAFT = re.compile(r"^[\w-]+/[\w.-]+$|\d[bm]\b", re.I)  # a hub id, or a name with a size
MTP_CLASS = {
    "deepseek_v3": "DeepSeekMTPModel",
    "deepseek_v32": "DeepSeekMTPModel",
    "glm_moe_dsa": "DeepSeekMTPModel",
    "glm4_moe": "Glm4MoeMTPModel",
    "glm4_moe_lite": "Glm4MoeLiteMTPModel",
    "ernie4_5_moe": "ErnieMTPModel",
    "mimo": "MiMoMTPModel",
    "nemotron_h": "NemotronHMTPModel",
    "qwen3_next": "Qwen3NextMTP",
    "qwen3_5": "Qwen3_5MTP",
    "qwen3_5_moe": "Qwen3_5MoeMTP",
}
NO_SPECULATION: Changes = {"engine.args.speculative-config": None}

rule = Topic(topic="vLLM: speculation and LoRA", kind="mirror", backends=("vllm",))


def _speculative_fault(launch: Launch) -> tuple[str, Changes] | None:
    """What is wrong with the config itself, and the fields that mend it."""
    config, tp = speculation(launch), launch.parallel.tp
    tokens, draft_tp = config.get("num_speculative_tokens"), whole(config.get("draft_tensor_parallel_size"))
    least, most = whole(config.get("prompt_lookup_min")), whole(config.get("prompt_lookup_max"))
    method, drafts = str(config.get("method")), bool(config.get("model"))
    if (
        (tokens is None and not drafts and re.search("ngram|mtp", method))
        or (whole(tokens) or 0) < 0
        or tokens == 0
    ):
        return "needs a positive num_speculative_tokens", {"num_speculative_tokens": 1}
    if "tensor_parallel_size" in config and launch.uses("vllm>=0.15"):
        return "has no tensor_parallel_size, only draft_tensor_parallel_size", {"tensor_parallel_size": None}
    if draft_tp not in (None, 1, tp) and "ngram" not in method:
        return f"takes a draft tp of 1 or {tp}, not {draft_tp}", {"draft_tensor_parallel_size": None}
    if method == "ngram" and least and most and least > most:
        return f"has prompt_lookup_min {least} above prompt_lookup_max {most}", {"prompt_lookup_max": least}
    return None


@rule("speculative-config", source="vllm config/speculative.py")
def speculative_config(launch: Launch) -> Iterator[Report]:
    """Speculative decoding needs its number of tokens, and its draft runs on one rank or on all of tp."""
    if speculation(launch) and (fault := _speculative_fault(launch)):
        changes = {f"engine.args.speculative-config.{field}": value for field, value in fault[1].items()}
        yield error(f"--speculative-config {fault[0]}", "Correct it.", changes, NO_SPECULATION)


def _draft_class(shape: LanguageShape, method: str) -> str:
    """vLLM's class for a draft that is part of the checkpoint."""
    if method == "dspark" and shape.model_type == "deepseek_v4":
        return "DSparkDraftModel"
    return MTP_CLASS.get(shape.model_type, "") if method.endswith("mtp") else ""


@rule("speculative-unsupported", source="vllm config/speculative.py, engine/arg_utils.py")
def speculative_unsupported(launch: Launch) -> Iterator[Report]:
    """MTP needs a checkpoint with MTP layers. A plain draft model works before 0.10 and from 0.15.

    Before 0.30 the draft inherits pp, which most MTP and DSpark classes lack.
    """
    config, shape, pp = speculation(launch), launch.language, launch.parallel.pp
    if not config:
        return
    method, draft = str(config.get("method") or ""), str(config.get("model") or "")
    other_model = draft not in ("", launch.spec.model.path) and not NOT_A_PLAIN_DRAFT.search(draft)
    mtp = shape is not None and method.endswith("mtp")
    report = error
    if launch.uses("vllm>=0.10,<0.15") and (method == "draft_model" or (other_model and not method)):
        # Without a method the draft's own config decides, and it may hold MTP layers or Medusa heads.
        plain = shape and shape.model_type in WITHOUT_MTP and PLAIN_DRAFT.search(draft)
        report = error if method or plain else warning
        why = "this release has none with a plain draft model, only with EAGLE, MTP, Medusa or n-grams"
    elif shape and mtp and not draft and shape.model_type in WITHOUT_MTP:
        why = f"{shape.model_type} has no MTP layers"
    elif shape and pp > 1 and launch.uses("vllm<0.30") and lacks(launch, "pp", _draft_class(shape, method)):
        why = f"the draft inherits pp {pp}, and its class has no pipeline parallelism in this release"
    else:
        return
    yield report(f"speculative decoding cannot start: {why}", "Turn it off.", NO_SPECULATION)


@rule("lora", source="vllm config/lora.py, v1/worker/lora_model_runner_mixin.py")
def lora(launch: Launch) -> Iterator[Report]:
    """Adapters need --enable-lora, a model class that takes them, and limits that vLLM has kernels for."""
    shape = launch.language
    if not launch.args.get("enable-lora"):
        if launch.args.get("lora-modules"):
            message = "--lora-modules names adapters, and LoRA is off"
            yield error(message, "Turn it on.", {"engine.args.enable-lora": True})
        return
    if shape and lacks(launch, "lora", shape.architecture):
        off: Changes = {
            f"engine.args.{flag}": None for flag in ("enable-lora", "lora-modules") if flag in launch.args
        }
        message = f"{shape.architecture} takes no LoRA adapters in this release"
        yield error(message, "Merge the adapter into the weights, or use a later release.", off)
    rank = number(launch, "max-lora-rank")
    largest = 512 if launch.uses("vllm>=0.8") else 256 if launch.uses("vllm>=0.5.5") else 64
    ranks = [allowed for allowed in (8, 16, 32, 64, 128, 256, 320, 512) if allowed <= largest]
    if rank is not None and rank not in ranks and launch.uses("vllm<0.11.1"):  # later, the parser lists them
        nearest = next((allowed for allowed in ranks if allowed > rank), largest)
        message = f"--max-lora-rank must be one of {', '.join(map(str, ranks))}, not {rank}"
        yield error(message, "Round it up.", {"engine.args.max-lora-rank": nearest})
    held, active = number(launch, "max-cpu-loras"), number(launch, "max-loras") or 1
    if held and 0 < held < active:
        message = f"--max-cpu-loras {held} is below --max-loras {active}"
        yield error(message, "Raise it.", {"engine.args.max-cpu-loras": active})
