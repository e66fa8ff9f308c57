"""The keys of an applied launch. Those that the user's Secret lacks go into a Secret of the run's own."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from launcher.core.launch import Launch
from launcher.core.secrets import KEY_VARIABLE, child_env, remember, revealed
from launcher.schedulers.key import generates_key, keep_key, kept_key
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.pod import Manifest

EDITION = "launch/edition"  # an annotation that changes when the values do, since pods read them only once


def secret_name(name: str) -> str:
    return f"{name}-launch-keys"


def values_in(secret: Manifest) -> dict[str, str]:
    values = {name: b64decode(text).decode(errors="replace") for name, text in secret.get("data", {}).items()}
    return {name: value for name, value in values.items() if value.strip()}


def read_secret(kubectl: Kubectl, name: str) -> Manifest:
    """Empty where it is absent or may not be read."""
    with suppress(KubectlError):
        return next(iter(kubectl.get("secrets", name)), {})
    return {}


def own_keys(
    launch: Launch, needed: Iterable[str], kubectl: Kubectl, earlier: Manifest, folder: Path
) -> dict[str, str]:
    """What the run must bring. A value given here wins over the user's Secret, and that over a new key."""
    theirs = values_in(read_secret(kubectl, launch.spec.kubernetes.secret))
    here = child_env(revealed(launch.spec.env, launch.secrets))
    keys = {name: here[name] for name in needed if here.get(name)}
    if KEY_VARIABLE in needed and generates_key(launch):
        # Clients keep their key when a server is updated under its name.
        if known := (values_in(earlier) | theirs).get(KEY_VARIABLE):
            keep_key(folder, known)
        keys[KEY_VARIABLE] = known or kept_key(folder)
    for value in keys.values():
        remember(value)
    return {name: value for name, value in keys.items() if theirs.get(name) != value}


def own_secret(name: str, keys: dict[str, str], earlier: Manifest, run: str) -> Manifest:
    edition = earlier["metadata"].get("annotations", {}).get(EDITION) if values_in(earlier) == keys else None
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": secret_name(name), "annotations": {EDITION: edition or run}},
        "data": {key: b64encode(value.encode(errors="replace")).decode() for key, value in keys.items()},
    }


def use_secret(template: Manifest, secret: Manifest) -> None:
    """Point a pod's template at the run's own Secret, for the keys that it holds."""
    ours = secret["metadata"]
    for variable in template["spec"]["containers"][0]["env"]:
        if variable["name"] in secret["data"]:
            variable["valueFrom"]["secretKeyRef"]["name"] = ours["name"]
    template["metadata"]["annotations"] |= ours["annotations"]
