"""The settings that place a pod, in the forms that Kubernetes takes."""

import re
from collections.abc import Mapping
from typing import Any

from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.facts.mounts import mounts_of

TAINT = re.compile(r"(?P<key>[^=:]*)(?:=(?P<value>[^:]*))?(?::(?P<effect>.*))?", re.DOTALL)
CODE_FOLDER = "/launch"
DATA_FOLDER = "/data"
ROUTER_IMAGE = "vllm/vllm-router:v0.1.17"  # the engines' images lack the router


def router_image(launch: Launch) -> str:
    """A router.python without an image is a path in the engine's."""
    router = launch.spec.router
    return router.image or (launch.image if router.python else ROUTER_IMAGE)


def data_folder(spec: RunSpec) -> str:
    """Where a pod works. It makes way for a mount of the user's, which may be read-only."""
    is_taken = any(one.target == DATA_FOLDER for one in mounts_of(spec))
    return f"{CODE_FOLDER}-data" if is_taken else DATA_FOLDER


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def node_labels(selector: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """A key with dots, such as nvidia.com/gpu.product, may have been read as nested maps."""
    labels: dict[str, str] = {}
    for name, value in selector.items():
        if isinstance(value, dict):
            labels |= node_labels(value, f"{prefix}{name}.")
        elif value is not None:
            labels[f"{prefix}{name}"] = as_text(value)
    return labels


def toleration(given: object) -> dict[str, Any]:
    """From a map as in a pod's spec, or a taint as kubectl spells it: KEY[=VALUE][:EFFECT]."""
    if isinstance(given, dict):
        fields = {name: value for name, value in given.items() if value is not None}
        return fields | {name: as_text(fields[name]) for name in ("key", "value") if name in fields}
    found = TAINT.fullmatch(as_text(given))
    assert found
    operator = "Exists" if found["value"] is None else "Equal"
    return {"operator": operator} | {name: text for name, text in found.groupdict().items() if text}
