"""The settings that choose a pod's node, and what it mounts there."""

import re
from collections.abc import Iterator
from typing import Any

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts.mounts import is_under, parsed_mount
from launcher.facts.scheduling import CODE_FOLDER, DATA_FOLDER, node_labels, router_image, toleration
from launcher.rules.base import Topic

DOCS = "https://kubernetes.io/docs/concepts"
WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
DOMAIN = r"(?=[^/]{1,253}/)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
KEY, VALUE = re.compile(rf"({DOMAIN}/)?{WORD}", re.ASCII), re.compile(rf"({WORD})?", re.ASCII)
FORM = "up to 63 letters, digits, hyphens, dots and underscores, with a letter or digit at each end"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")

rule = Topic(topic="schedulers", kind="own", schedulers=("kubernetes",), whole=True)


@rule("kubernetes-selector", source=f"{DOCS}/overview/working-with-objects/labels/")
def kubernetes_selector(launch: Launch) -> Iterator[Report]:
    """kubernetes.node_selector holds the labels that a node must have, each with one value."""
    for key, value in node_labels(launch.spec.kubernetes.node_selector).items():
        if problem := _label_problem(key, value):
            yield error(
                f"kubernetes.node_selector cannot be used: {problem}",
                "Copy the label from `kubectl get nodes --show-labels`.",
                {f"kubernetes.node_selector.{key}": None},
            )


def _label_problem(key: str, value: str) -> str | None:
    if not KEY.fullmatch(key):
        return f"the key {key[:80]!r} is not [DOMAIN/]NAME, with a name of {FORM}"
    return None if VALUE.fullmatch(value) else f"the value {value[:80]!r} is not {FORM}"


@rule("kubernetes-toleration", source=f"{DOCS}/scheduling-eviction/taint-and-toleration/")
def kubernetes_toleration(launch: Launch) -> Iterator[Report]:
    """A toleration is a taint as kubectl spells it, KEY[=VALUE][:EFFECT], or a map as in a pod's spec."""
    given = launch.spec.kubernetes.tolerations
    for one in given:
        if (
            problem := _toleration_problem(toleration(one))
            if isinstance(one, str | dict)
            else "it is no text"
        ):
            yield error(
                f"the toleration {str(one)[:200]} cannot be used: {problem}",
                "Write it as KEY[=VALUE][:EFFECT], such as nvidia.com/gpu:NoSchedule.",
                {"kubernetes.tolerations": [other for other in given if other != one]},
            )


def _toleration_problem(fields: dict[str, Any]) -> str | None:
    key, value, effect = (fields.get(name, "") for name in ("key", "value", "effect"))
    operator = fields.get("operator") or "Equal"
    if unknown := [name for name in fields if name not in TOLERATION_FIELDS]:
        return f"{unknown[0]} is none of {', '.join(TOLERATION_FIELDS)}"
    if operator not in ("Equal", "Exists"):
        return "its operator must be Equal or Exists"
    if effect not in ("", *EFFECTS):
        return f"its effect must be one of {', '.join(EFFECTS)}"
    if operator == "Exists" and value:
        return "the operator Exists takes no value"
    if "tolerationSeconds" in fields and (
        effect != "NoExecute" or type(fields["tolerationSeconds"]) is not int
    ):
        return "tolerationSeconds is a whole number, for the effect NoExecute"
    if not key:
        return None if operator == "Exists" else "without a key, its operator must be Exists"
    return _label_problem(key, value)


@rule("kubernetes-mount", source=f"{DOCS}/storage/volumes/#hostpath")
def kubernetes_mount(launch: Launch) -> Iterator[Report]:
    """In a pod, each of container.mounts is a hostPath volume: its source is a path on the pod's node.

    The node's own runtime starts the container, so container.runtime and container.options do not count.
    """
    container, targets = launch.spec.container, set[str]()
    for text in dict.fromkeys(container.mounts):
        if problem := _mount_problem(text, launch, targets):
            yield error(
                f"a pod cannot have the mount {text[:200]!r}: {problem}",
                "Write it as /PATH_ON_THE_NODE:/TARGET[:ro], or use kubernetes.claim.",
                {"container.mounts": [other for other in container.mounts if other != text]},
            )
    if unused := [f"container.{name}" for name in ("runtime", "options") if getattr(container, name)]:
        fix = "Leave that out, and add what the pods need to the manifests."
        yield warning(f"a pod does not use {' or '.join(unused)}", fix, dict.fromkeys(unused))


def _mount_problem(text: str, launch: Launch, targets: set[str]) -> str | None:
    try:
        mount = parsed_mount(text)
    except ValueError as problem:
        return str(problem)
    if not mount.source.startswith("/") or ".." in mount.source.split("/"):
        return "its source must be an absolute path on the node"
    if other := [mode for mode in mount.modes if mode not in ("ro", "rw")]:
        return f"a hostPath volume has no mode {other[0]}"
    if is_under(mount.target, CODE_FOLDER):
        return f"{CODE_FOLDER} holds the launch's own files"
    if mount.target == DATA_FOLDER and launch.spec.kubernetes.claim:
        return f"kubernetes.claim is at {DATA_FOLDER}"
    if mount.target in targets:
        return "another mount has that target"
    targets.add(mount.target)
    return None


@rule("kubernetes-router", servers=True, source="vllm-project/router, Dockerfile.router")
def kubernetes_router(launch: Launch) -> Iterator[Report]:
    """The engines' own images lack vllm-router, so its pod runs its makers' image, or router.image."""
    router = launch.spec.router
    if not launch.roles or router.image:
        return
    if router.python:
        yield note(f"the router runs {router.python} in {launch.image}", "Set router.image for another.")
    else:
        yield note(
            f"the router's image is its makers' own, {router_image(launch)}", "Set router.image for another."
        )
