"""What a user needs once a server is ready."""

import json
import shlex

from launcher.core.command import is_loopback
from launcher.core.secrets import KEY_FILE, KEY_VARIABLE
from launcher.runs.run import Run
from launcher.runs.serving.canary import Proof
from launcher.runs.serving.client import Client
from launcher.runs.serving.probes import CHAT, COMPLETION, Probe
from launcher.schedulers.key import generates_key


def ready_text(client: Client, run: Run, proof: Proof, advice: str) -> str:
    assert run.folder is not None and run.plan is not None and run.plan.server is not None
    parts, key = [f"ready at {client.url}/v1: {proof.text}"], f"${KEY_VARIABLE}"
    if not run.spec.stays_up:
        return parts[0]
    if advice:
        parts.append(advice)
    if client.key and generates_key(run.launch):
        key = f"$(cat {shlex.quote(str(run.folder / KEY_FILE))})"
        parts.append(f"Its key is in {run.folder / KEY_FILE}, which only you can read.")
    if proof.probe:
        probe = CHAT if proof.probe is COMPLETION else proof.probe
        parts.append(_example(client, probe, f' -H "Authorization: Bearer {key}"' if client.key else ""))
    if client.key and not all(is_loopback(one.server.host) for one in run.plan.engines if one.server):
        parts.append(run.launch.server.unguarded)
    return "\n\n".join(parts)


def _example(client: Client, probe: Probe, key: str) -> str:
    curl, body = f"  curl {client.url}{probe.route}", {"model": client.model} | probe.body
    if probe.upload:
        fields = [f"--form-string {shlex.quote(f'{name}={value}')}" for name, value in body.items()]
        return f"{curl}{key} \\\n    {' '.join(fields)} -F {probe.upload.field}=@{probe.upload.name}"
    document = shlex.quote(json.dumps(body, ensure_ascii=False))
    return f"{curl} -H 'Content-Type: application/json'{key} \\\n    -d {document}"
