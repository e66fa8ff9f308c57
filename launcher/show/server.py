"""What a user needs once a server is ready."""

import json
import shlex

from launcher.execution.client import Client
from launcher.execution.run import Run


def ready_text(client: Client, run: Run, proof: str) -> str:
    ready = f"ready at {client.url}/v1: {proof}"
    if run.spec.workload != "serve":
        return ready
    route, request = "chat/completions", {"messages": [{"role": "user", "content": "Hello"}]}
    body: dict[str, object] = {"model": client.model, **request}
    if run.judgement.launch.recipe.output == "image":
        route, body = (
            "images/generations",
            {"model": client.model, "prompt": "a red fox", "size": "1024x1024"},
        )
    key = ' -H "Authorization: Bearer $VLLM_API_KEY"' if client.key else ""
    return (
        f"{ready}\n\n  curl {client.url}/v1/{route} -H 'Content-Type: application/json'{key} \\\n"
        f"    -d {shlex.quote(json.dumps(body, ensure_ascii=False))}\n\nCtrl-C stops it."
    )
