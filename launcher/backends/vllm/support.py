"""What vLLM's class for an architecture lacks. scripts/add_release.py writes the tables."""

import re

from launcher.backends.vllm.settings import word
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.facts.flags import Catalogue, flag_table

CATALOGUES: dict[str, Catalogue] = {"pp": "without_pp", "lora": "without_lora", "eplb": "without_eplb"}
# Before 0.6.3 a list in vLLM's config said which have pp. This is the last, and longest, of those lists.
EARLY_PP = re.compile(
    r"Aquila|DeepseekV2|GPT2LMHead|InternLM2?For|InternVLChat|JAIS|LlamaFor|LLaMAFor|Mi[sx]tralFor|NemotronFor"
    r"|Phi3For|Qwen2(Moe|VL)?For|QWenLMHead"
)


def lacks(launch: Launch, feature: str, architecture: str) -> bool:
    """Only for vLLM's own classes: the Ascend plugin and the Transformers backend bring others."""
    if launch.platform is NPU or word(launch, "model-impl") not in ("", "auto", "vllm"):
        return False
    if feature == "pp" and architecture and launch.uses("vllm>=0.5.1,<0.6.3.dev0"):
        return not EARLY_PP.match(architecture)
    return flag_table("vllm", launch.versions.known["vllm"]).lists(CATALOGUES[feature], architecture)
