"""The file of manifests, and what to do with it by hand."""

import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.core.secrets import KEY_VARIABLE
from launcher.facts.kubectl import kubectl_for, secret_command
from launcher.facts.scheduling import DATA_FOLDER
from launcher.schedulers.kubernetes.pod import Manifest
from launcher.schedulers.kubernetes.units import MANIFEST_FILE, api_name, name_of
from launcher.schedulers.kubernetes.workloads import INSTANCE
from launcher.schedulers.placed import secret_variables


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Go reads more bare words as numbers or booleans than PyYAML does, such as 1e5 and n.
    ambiguous = re.fullmatch(r"[-+.\d].*|[ynYN]", text) or re.search("[\x85\u2028\u2029]", text)
    style = '"' if ambiguous else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


Dumper.add_representer(str, represent_text)


def manifest_text(manifests: list[Manifest]) -> str:
    return yaml.dump_all(manifests, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**6)


def keys_of(plan: Plan) -> list[str]:
    return list(dict.fromkeys(key for process in plan.processes for key in secret_variables(process)))


def by_hand(launch: Launch, plan: Plan, folder: Path) -> str:
    name, settings, kubectl = name_of(launch), launch.spec.kubernetes, kubectl_for(launch.spec)
    keys = keys_of(plan)
    lines = [
        "Wrote the manifests. Nothing was started. Add kubernetes.apply=true, or run:",
        *([f"  {secret_command(launch.spec, keys)}"] if keys else []),
        f"  {shlex.join([*(plan.submit or ())[:-1], str(folder / MANIFEST_FILE)])}",
        f"  {kubectl} logs -l {INSTANCE}={name} --prefix --tail=-1 | launch diagnose -",
    ]
    if plan.server:
        lines.append(f"  {kubectl} port-forward service/{api_name(name)} {plan.server.port}")
    elif settings.claim:
        lines.append(f"The pictures go to {DATA_FOLDER}/runs/{name}/outputs, on the claim {settings.claim}.")
    if keys:
        lines.append(f"No pod starts until the Secret has {', '.join(keys)}. Export them for the first line.")
    if KEY_VARIABLE in keys:
        lines += [f"For a new key: export {KEY_VARIABLE}=$(openssl rand -hex 24)", launch.server.unguarded]
    if (settings.name or launch.spec.serve.name) and not plan.server:
        lines.append(
            f"A Job cannot be changed. To replace an earlier one, first: {kubectl} delete job {name}"
        )
    return "\n".join(lines)
