"""Requests to a served model, through its OpenAI-compatible routes."""

import re
from base64 import b64decode
from dataclasses import dataclass
from typing import Any

import httpx

from launcher.errors import RunError
from launcher.plan import Server
from launcher.secrets import child_env, scrub
from launcher.spec import Image, RunSpec

PROBE_SECONDS = 5
TOKEN_COUNTERS = re.compile(r"^vllm:(?:prompt|generation)_tokens_total\S* (\S+)$", re.MULTILINE)


class Refused(RunError):
    """The server is alive, and turned this request down."""


class TimedOut(RunError):
    pass


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int
    audio: bytes | None = None


def base_url(server: Server, spec: RunSpec, node: str | None) -> str:
    host = (node or "127.0.0.1") if server.host in ("0.0.0.0", "::") else server.host
    scheme = "https" if "ssl-certfile" in spec.engine.args else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{server.port}"


class Client:
    def __init__(self, url: str, model: str, spec: RunSpec) -> None:
        self.url, self.model, self.spec = url, model, spec
        self.key = child_env(spec.env).get("VLLM_API_KEY")
        # It is our own child at the other end: no proxy applies, and its certificate is the user's.
        self.http = httpx.Client(
            base_url=url,
            headers={b"Authorization": f"Bearer {self.key}".encode()} if self.key else {},
            trust_env=False,
            verify=False,
        )

    def get(self, route: str) -> httpx.Response | None:
        try:
            return self.http.get(route, timeout=PROBE_SECONDS)
        except httpx.HTTPError:
            return None

    def is_healthy(self) -> bool:
        response = self.get("/health")
        return response is not None and response.is_success

    def tokens_so_far(self) -> float:
        response = self.get("/metrics")
        return sum(map(float, TOKEN_COUNTERS.findall(response.text))) if response else 0

    def post(self, route: str, body: dict[str, Any], timeout: float | None = None) -> Any:
        timeout = timeout or self.spec.timeouts.request
        try:
            response = self.http.post(route, json={"model": self.model} | body, timeout=timeout)
        except httpx.TimeoutException:
            raise TimedOut(f"no answer to {route} within {timeout:g} s (timeouts.request)") from None
        except httpx.HTTPError as problem:
            raise RunError(f"the request to {route} failed: {problem}") from None
        if not response.is_success:
            kind = Refused if response.is_client_error or response.status_code in (501, 503) else RunError
            raise kind(f"{route} answered {response.status_code}: {scrub(response.text)[:500]}")
        try:
            return response.json()
        except ValueError:
            raise RunError(f"{route} did not answer in JSON: {scrub(response.text)[:200]}") from None

    def complete(self, prompt: str, **sampling: Any) -> Answer:
        reply = self.post("/v1/completions", {"prompt": prompt} | sampling)
        return Answer("".join(choice["text"] for choice in reply.get("choices", ())), _tokens(reply))

    def chat(self, prompt: str, timeout: float | None = None, **sampling: Any) -> Answer:
        body = {"messages": [{"role": "user", "content": prompt}]} | sampling
        reply = self.post("/v1/chat/completions", body, timeout)
        messages = [choice.get("message") or {} for choice in reply.get("choices", ())]
        texts = [m.get("content") or m.get("reasoning") or m.get("reasoning_content") or "" for m in messages]
        sounds = [b64decode(m["audio"]["data"]) for m in messages if m.get("audio")]
        return Answer("".join(texts), _tokens(reply), sounds[0] if sounds else None)

    def picture(self, prompt: str, image: Image, negative_prompt: str | None) -> bytes:
        guidance = "true_cfg_scale" if self.spec.model.family == "qwen-image" else "guidance_scale"
        body = {
            "prompt": prompt,
            "negative_prompt": negative_prompt,
            "size": f"{image.width}x{image.height}",
            "seed": image.seed,
            "generator_device": "cpu",
            "num_inference_steps": image.steps,
            guidance: image.guidance,
        }
        reply = self.post("/v1/images/generations", {k: v for k, v in body.items() if v is not None})
        pictures = [b64decode(item["b64_json"]) for item in reply.get("data", ()) if item.get("b64_json")]
        if not pictures:
            raise RunError("the server answered without a picture")
        return pictures[0]


def _tokens(reply: dict[str, Any]) -> int:
    return (reply.get("usage") or {}).get("completion_tokens") or 0
