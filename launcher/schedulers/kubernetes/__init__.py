"""Kubernetes: manifests for `kubectl apply`. Nothing here talks to a cluster."""

import hashlib
import json
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT, Plan, Process
from launcher.core.secrets import KEY_VARIABLE
from launcher.core.tables import WORKERS, pod_scripts
from launcher.facts.kubectl import kubectl_for, secret_command
from launcher.schedulers.interface import Handle, State, Submission
from launcher.schedulers.kubernetes.pod import CODE_FOLDER, DATA_FOLDER
from launcher.schedulers.kubernetes.workloads import api_name, objects
from launcher.schedulers.placed import NODES_FILE, nodes_text, placed_plan, secret_variables

MANIFEST_FILE = "manifests.yaml"
LONGEST_MODEL_NAME = 30
LARGEST_APPLIED = 250_000  # plain `kubectl apply` copies each object into an annotation, which holds 256 KiB


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Go reads more bare words as numbers or booleans than PyYAML does, such as 1e5 and n.
    ambiguous = re.fullmatch(r"[-+.\d].*|[ynYN]", text) or re.search("[\x85\u2028\u2029]", text)
    style = '"' if ambiguous else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


Dumper.add_representer(str, represent_text)


def plan(launch: Launch) -> Plan:
    # A Service reaches a pod at the pod's own address.
    placed = placed_plan(launch, host="0.0.0.0", port=launch.spec.serve.port or DEFAULT_PORT)
    placed = placed.with_processes(lambda process: in_image(process, launch))
    nodes = {NODES_FILE: nodes_text(launch, placed.role.processes, files=list(placed.files))}
    files = placed.files | nodes | pod_scripts(workers=placed.server is None)
    manifests = objects(launch, placed, name_of(launch), files)
    text = yaml.dump_all(manifests, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**6)
    large = ["--server-side"] if len(json.dumps(files)) > LARGEST_APPLIED else []
    submit = ("kubectl", "apply", *large, "-f", MANIFEST_FILE)
    return replace(placed, files=placed.files | {MANIFEST_FILE: text}, submit=submit)


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    name, settings, kubectl = name_of(launch), launch.spec.kubernetes, kubectl_for(launch.spec)
    keys = secret_variables(plan.processes[0])
    lines = [
        "Wrote the manifests. Nothing was started.",
        *([f"  {secret_command(launch.spec, keys)}"] if keys else []),
        f"  {shlex.join([*(plan.submit or ())[:-1], str(folder / MANIFEST_FILE)])}",
        f"  {kubectl} logs -l app.kubernetes.io/instance={name} --prefix --tail=-1 | launch diagnose -",
    ]
    if plan.server:
        lines.append(f"  {kubectl} port-forward service/{api_name(name)} {plan.server.port}")
    elif settings.claim:
        lines.append(f"The pictures go to {DATA_FOLDER}/runs/{name}/outputs, on the claim {settings.claim}.")
    if keys:
        lines.append(f"No pod starts until the Secret has {', '.join(keys)}. Export them for the first line.")
    if KEY_VARIABLE in keys:
        lines += [f"For a new key: export {KEY_VARIABLE}=$(openssl rand -hex 24)", launch.server.unguarded]
    if settings.name and not plan.server:
        lines.append(
            f"A Job cannot be changed. To replace an earlier one, first: {kubectl} delete job {name}"
        )
    return Submission(Handle("kubernetes", name), notice="\n".join(lines))


def state(handle: Handle, folder: Path) -> State:
    return "unknown"


def stop(handle: Handle, folder: Path) -> None:
    command = shlex.join(["kubectl", "delete", "-f", str(folder / MANIFEST_FILE)])
    raise RunError(f"launch only wrote the manifests of {handle.id}. If you applied them, run: {command}")


def name_of(launch: Launch) -> str:
    """A Job cannot be changed, so by default each different launch has a name of its own."""
    model = re.sub(r"[^a-z0-9]+", "-", launch.spec.model.name.lower())[:LONGEST_MODEL_NAME].strip("-")
    digest = hashlib.sha256(msgspec.json.encode(launch.spec)).hexdigest()[:6]
    return launch.spec.kubernetes.name or "-".join(filter(None, ("launch", model, digest)))


def in_image(process: Process, launch: Launch) -> Process:
    """This machine's interpreter and scripts are not in the image."""
    python, *words = process.argv
    if python == launch.python and not launch.spec.engine.python:
        python = "python3"
    moved = (f"{CODE_FOLDER}/{Path(word).name}" if word.startswith(f"{WORKERS}/") else word for word in words)
    return replace(process, argv=(python, *moved))
