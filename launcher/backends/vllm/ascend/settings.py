"""What vllm-ascend makes of a launch's flags."""

from typing import Any

from launcher.backends.vllm.settings import graph_mode, section
from launcher.config.edit import value_at
from launcher.core.command import UNKNOWN
from launcher.core.launch import Launch


def additional(launch: Launch, key: str) -> Any:
    """A dotted key of --additional-config."""
    return value_at(section(launch, "additional-config"), key)


def degrees_known(launch: Launch) -> bool:
    """False for a script that takes its degrees from its arguments, as the guides' templates do."""
    flags = launch.pasted.flags if launch.pasted else {}
    return not any(UNKNOWN in str(flags.get(flag)) for flag in ("tensor-parallel-size", "data-parallel-size"))


def uses_torchair(launch: Launch) -> bool:
    return bool(additional(launch, "torchair_graph_config.enabled")) and launch.uses("vllm_ascend<0.12.0rc1")


def uses_acl_graphs(launch: Launch) -> bool:
    others = uses_torchair(launch) or additional(launch, "xlite_graph_config.enabled")
    return graph_mode(launch) != "NONE" and not others


def kv_role(launch: Launch) -> str | None:
    return section(launch, "kv-transfer-config").get("kv_role")


def kv_place(launch: Launch) -> str:
    role = kv_role(launch)
    return f"on a node with kv_role {role}" if role else "without disaggregated prefill and decode"
