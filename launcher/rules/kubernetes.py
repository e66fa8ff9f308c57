"""What Kubernetes would turn down."""

import json
import re
from collections.abc import Iterator

import msgspec

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.tables import table
from launcher.facts.folders import exists, local_path
from launcher.facts.mounts import mounts_of
from launcher.facts.named_paths import model_paths
from launcher.facts.pod_scripts import pod_scripts
from launcher.facts.rows import rows_text
from launcher.rules.base import Topic

NAMES = "https://kubernetes.io/docs/concepts/overview/working-with-objects/names/"
CONFIG_MAP_BYTES = 2**20
COMMAND_BYTES = 3000  # what the plan adds to the user's settings, for each node
LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
# Controllers append to the name, and the result must still fit a label of 63 characters.
KUBERNETES_FORMS = {
    "name": (
        r"[a-z]([a-z0-9-]{0,48}[a-z0-9])?",
        "up to 50 lower-case letters, digits and hyphens, from a letter",
    ),
    "namespace": (LABEL, "up to 63 lower-case letters, digits and hyphens"),
    "secret": (r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "lower-case letters, digits, hyphens and dots"),
    "claim": (r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "lower-case letters, digits, hyphens and dots"),
    "image": (r"[\w][\w./:@+-]*", "an image reference, such as vllm/vllm-openai:v0.30.0"),
    "resource": (r"[a-z0-9.-]+/[\w.-]+", "a device plugin's resource, such as nvidia.com/gpu"),
    "shared_memory": (r"\d+(\.\d+)?([KMGTP]i|[kMGTP])?", "a quantity, such as 16Gi"),
    "memory": (r"\d+(\.\d+)?([KMGTP]i|[kMGTP])?", "a quantity, such as 200Gi"),
    "cpu": (r"\d+m|\d*\.?\d+", "a number of cores, such as 8 or 500m"),
}


rule = Topic(topic="schedulers", kind="own", schedulers=("kubernetes",))


@rule("kubernetes-name", source=NAMES, whole=True)
def kubernetes_name(launch: Launch) -> Iterator[Report]:
    """The API server refuses names and quantities that are not in its forms."""
    spec = launch.spec
    given = [(f"kubernetes.{key}", key, getattr(spec.kubernetes, key)) for key in KUBERNETES_FORMS]
    given += [("kubernetes.pull_secrets", "secret", name) for name in spec.kubernetes.pull_secrets]
    images = {"engine.image": spec.engine.image, "router.image": spec.router.image}
    images |= {f"roles.{name}.engine.image": role.spec.engine.image for name, role in launch.roles.items()}
    for image in dict.fromkeys(images.values()):
        given.append((next(setting for setting in images if images[setting] == image), "image", image))
    for setting, key, value in given:
        form, words = KUBERNETES_FORMS[key]
        if value is None:
            continue
        if key.endswith("memory") and re.fullmatch(r"[1-9][0-9]{0,3}(\.[0-9]+)?", value):
            yield warning(f"{setting}={value} means {value} bytes", "Add a unit.", {setting: f"{value}Gi"})
        elif not re.fullmatch(form, value, re.ASCII):
            mended = _mended(key, value)
            yield error(
                f"{setting}={value} is not a form that Kubernetes takes",
                f"Write {words}.",
                *([{setting: mended}] if mended else []),
            )


def _mended(key: str, value: str) -> str | None:
    if key in ("name", "namespace"):
        return re.sub(r"[^a-z0-9]+", "-", value.lower())[:50].strip("-")
    size = key.endswith("memory") and re.fullmatch(r"([0-9.]+) ?([KMGT])I?B?", value.upper())
    return f"{size[1]}{size[2]}i" if size else None


@rule("kubernetes-image")
def kubernetes_image(launch: Launch) -> Iterator[Report]:
    """The image must hold the engine. The launcher's own scripts reach the pod in a ConfigMap."""
    if launch.pasted:
        return

    spec = launch.spec
    setting = "kubernetes.image" if spec.kubernetes.image else "engine.image"
    if spec.kubernetes.image and spec.engine.image not in (None, spec.kubernetes.image):
        yield warning(
            f"the pods run kubernetes.image, {spec.kubernetes.image}, and not {spec.engine.image}",
            "Name one image, in engine.image.",
            {"kubernetes.image": None},
        )
    if chosen := spec.kubernetes.image or spec.engine.image:
        for name, holds in table("images").items():
            fits = launch.backend.name in holds["backends"] and launch.platform.name == holds["platform"]
            if re.fullmatch(rf"(docker\.io/)?{name}([:@].*)?", chosen) and not fits:
                # Each also holds torch, and may hold diffusers.
                yield (warning if launch.backend.has_worker else error)(
                    f"{chosen} is no image for {launch.backend} on {launch.platform}",
                    "Name an image that holds this engine.",
                    {setting: None},
                )
    elif image := launch.backend.image(launch):
        yield note(f"the image is the engine's own, {image}", "Set engine.image for another.")
    else:
        yield warning(
            f"no image is known for {launch.backend} on {launch.platform}, so {launch.image} stands in",
            "Set engine.image to one whose python3 has the engine's packages.",
        )


@rule("kubernetes-size", source="https://kubernetes.io/docs/concepts/configuration/configmap/")
def kubernetes_size(launch: Launch) -> Iterator[Report]:
    """The commands, the prompts and the worker's scripts reach a pod in one ConfigMap, which holds 1 MiB."""
    spec = launch.spec
    if launch.pasted:
        return

    workers = launch.backend.has_worker
    commands = (spec.env, {} if workers else spec.engine.args)
    # Nested as deeply as in the job's file, whose lines are indented.
    files = (
        [[[spec.prompts, spec.negative_prompt, spec.engine.args]]] if workers else [spec.stages, spec.deploy]
    )
    size = sum(len(text.encode()) for text in pod_scripts(workers).values()) + _bytes(files)
    size += spec.platform.nodes * (_bytes(commands) + COMMAND_BYTES)
    size += len(rows_text(spec).encode()) if workers else 0
    if size > CONFIG_MAP_BYTES:
        yield error(
            f"the prompts and settings need a ConfigMap of at least {size / 2**20:.2f} MiB, "
            "and the limit is 1 MiB",
            "Split the prompts over several launches, or put long text in a file on kubernetes.claim.",
        )


def _bytes(value: object) -> int:
    text = json.dumps(msgspec.to_builtins(value), indent=1, ensure_ascii=False)
    return len(text.encode(errors="replace"))


@rule("kubernetes-storage")
def kubernetes_storage(launch: Launch) -> Iterator[Report]:
    """A pod sees none of this machine's files, and its own go with it. kubernetes.claim is at /data."""
    spec = launch.spec
    if launch.pasted:
        return
    claim, mounts = spec.kubernetes.claim, mounts_of(spec)
    for path in model_paths(spec):
        is_mounted = (claim and path.startswith("/data/")) or any(mount.covers(path) for mount in mounts)
        if (path.startswith("/") or exists(local_path(path))) and not is_mounted:
            yield warning(
                f"the pod will not find {path}, unless it is in the image",
                "Put it on kubernetes.claim, and give its path under /data, or add container.mounts.",
            )
    if not claim and spec.workload == "generate" and not (spec.rehearse or spec.kubernetes.apply):
        yield warning("the outputs go with the pod when it ends", "Set kubernetes.claim to keep them.")
