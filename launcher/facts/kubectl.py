"""kubectl commands for the user to run."""

import shlex

from launcher.core.spec import RunSpec


def kubectl_for(spec: RunSpec) -> str:
    namespace = spec.kubernetes.namespace
    return "kubectl" + (f" -n {shlex.quote(namespace)}" if namespace else "")


def secret_command(spec: RunSpec, keys: list[str]) -> str:
    """The values go through a pipe, since other users can read a command line."""
    entries = " ".join(f'"{key}=${key}"' for key in keys)
    create = f"create secret generic {shlex.quote(spec.kubernetes.secret)} --from-env-file=/dev/stdin"
    return f"printf '%s\\n' {entries} | {kubectl_for(spec)} {create}"
