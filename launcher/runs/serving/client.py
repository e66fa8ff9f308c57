"""Requests to a served model, through its OpenAI-compatible routes."""

import re
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from launcher.core.errors import RunError
from launcher.core.plan import base_url
from launcher.core.secrets import scrub_log
from launcher.core.spec import RunSpec
from launcher.recipes.pictures import omni_request
from launcher.schedulers.interface import Place

GLANCE_SECONDS = 5
FOREVER_SECONDS = 1e6  # for a request whose progress is watched in another way
# These move whenever the engine works for anyone, and a request that only waits moves none.
WORK_METRICS = re.compile(
    r"^vllm(?:_omni)?:(?:(?:prompt|generation)_tokens_total|iteration_tokens_total_count|\w+_cache_usage_perc)\b.*",
    re.MULTILINE,
)
RUNNING_METRIC = re.compile(r"^vllm:num_requests_running\b.* (\d+)(?:\.0)?$", re.MULTILINE)
ASLEEP_METRIC = re.compile(r'^vllm:engine_sleep_state\{.*sleep_state="awake".*\} 0(\.0)?$', re.MULTILINE)
# Without a reasoning parser the server leaves these in the text. The chat template may hold the first.
THOUGHT_STARTS, THOUGHT_ENDS = "<think>", "</think>"
GENERATIONS, EDITS = "/v1/images/generations", "/v1/images/edits"
Content = str | list[dict[str, Any]]  # a message's text, or its parts


class RequestFailed(RunError):
    """One request did, which says little about the server."""


class Refused(RequestFailed):
    """The server is alive, and turned this request down."""


class NoChatTemplate(Refused):
    pass


class Busy(Refused):
    """Its queue is full."""


class TimedOut(RequestFailed):
    pass


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int
    ending: str | None = None  # the server's finish_reason
    reasoning: str = ""
    audio: bytes | None = None


class Client:
    health_route = "/health"

    def __init__(self, place: Place, model: str, spec: RunSpec, key: str | None) -> None:
        self.place, self.model, self.spec, self.key = place, model, spec, key
        self.url = base_url(place.host, place.port, spec)  # for the user's own clients
        # It is our own child at the other end: no proxy applies, and its certificate is the user's.
        self.http = httpx.Client(
            base_url=base_url("127.0.0.1", place.tunnel, spec) if place.tunnel else self.url,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            limits=httpx.Limits(max_keepalive_connections=0),  # an open connection is then another client's
            trust_env=False,
            verify=False,
        )

    def get(self, route: str, timeout: float = GLANCE_SECONDS) -> httpx.Response | None:
        try:
            return self.http.get(route, timeout=timeout)
        except httpx.HTTPError:
            return None

    def read(self, route: str) -> dict[str, Any] | None:
        """Empty where the server lacks the route, and None where it does not answer."""
        response = self.get(route)
        return None if response is None else _document(response)

    def is_healthy(self) -> bool:
        response = self.get("/health")
        return response is not None and response.is_success

    def work_so_far(self) -> list[str]:
        """Empty when the server keeps no statistics, or does not give them just now."""
        response = self.get("/metrics", self.spec.timeouts.request)
        return sorted(WORK_METRICS.findall(response.text)) if response else []

    def running(self) -> int | None:
        """The requests in the engines' batches just now. None when it does not say."""
        counts = RUNNING_METRIC.findall(response.text) if (response := self.get("/metrics")) else []
        return sum(map(int, counts)) if counts else None

    def is_resting(self) -> bool | None:
        """Whether it is asleep or paused. None when it does not say."""
        answers = {state: self.read(f"/{state}") for state in ("is_paused", "is_sleeping")}
        if any(answer and answer.get(state) is True for state, answer in answers.items()):
            return True
        if (metrics := self.get("/metrics")) and ASLEEP_METRIC.search(metrics.text):
            return not answers["is_sleeping"] or answers["is_sleeping"].get("is_sleeping") is not False
        return None if None in answers.values() else False

    def context(self) -> int | None:
        models = (self.read("/v1/models") or {}).get("data") or [{}]
        return models[0].get("max_model_len")

    def post(
        self, route: str, body: dict[str, Any], timeout: float | None = None, files: Any = None
    ) -> dict[str, Any]:
        timeout, body = timeout or self.spec.timeouts.request, {"model": self.model} | body
        content: dict[str, Any] = {"data": body, "files": files} if files else {"json": body}
        try:
            response = self.http.post(route, timeout=timeout, **content)
        except httpx.TimeoutException:
            raise TimedOut(f"no answer to {route} within {timeout:g} s (timeouts.request)") from None
        except httpx.HTTPError as problem:
            raise RequestFailed(f"the request to {route} failed: {problem}") from None
        reply = _document(response)
        # Some releases turn a request down with status 200.
        if response.is_success and not reply.get("error") and reply.get("object") != "error":
            return reply
        broken = response.is_server_error and response.status_code not in (501, 503)
        untemplated = "chat template" in response.text.lower()
        refused = Busy if response.status_code == 429 else Refused
        kind = NoChatTemplate if untemplated else RequestFailed if broken else refused
        raise kind(f"{route} answered {response.status_code}: {scrub_log(response.text)[:500]}")

    def complete(self, prompt: str, timeout: float | None = None, **sampling: Any) -> Answer:
        reply = self.post("/v1/completions", {"prompt": prompt} | sampling, timeout)
        text = "".join(choice.get("text") or "" for choice in reply.get("choices", ()))
        return Answer(text, _tokens(reply), _ending(reply))

    def chat(self, prompt: Content, timeout: float | None = None, **sampling: Any) -> Answer:
        body = {"messages": [{"role": "user", "content": prompt}]} | sampling
        reply = self.post("/v1/chat/completions", body, timeout)
        messages = [choice.get("message") or {} for choice in reply.get("choices", ())]
        text = "".join(m.get("content") or "" for m in messages)
        reasoning = "".join(m.get("reasoning") or m.get("reasoning_content") or "" for m in messages)
        if not reasoning:
            reasoning, text = _thought_and_answer(text, prompt if isinstance(prompt, str) else "")
        sounds = [b64decode(m["audio"]["data"]) for m in messages if m.get("audio")]
        return Answer(text, _tokens(reply), _ending(reply), reasoning, sounds[0] if sounds else None)

    def picture(self, spec: RunSpec, prompt: str) -> bytes:
        body, files = omni_request(spec, prompt), uploads(spec)
        if files and not (spec.image.height or spec.image.width):  # the input decides
            body.pop("size", None)
        return self.first_picture(body, files)

    def first_picture(self, body: dict[str, Any], files: Any = None, timeout: float | None = None) -> bytes:
        reply = self.post(EDITS if files else GENERATIONS, body, timeout, files)
        pictures = [b64decode(item["b64_json"]) for item in reply.get("data", ()) if item.get("b64_json")]
        if not pictures:
            raise RequestFailed("the server answered without a picture")
        return pictures[0]


def uploads(spec: RunSpec) -> list[tuple[str, tuple[str, bytes]]]:
    try:
        return [("image", (Path(path).name, Path(path).read_bytes())) for path in spec.media]
    except OSError as problem:
        raise RunError(f"cannot read {problem.filename}: {problem.strerror}") from None


def _document(response: httpx.Response) -> dict[str, Any]:
    try:
        document = response.json()
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _thought_and_answer(text: str, prompt: str) -> tuple[str, str]:
    opened = text.lstrip().startswith(THOUGHT_STARTS)
    if not opened and (THOUGHT_ENDS not in text or THOUGHT_ENDS in prompt):
        return "", text
    thought, _, answer = text.partition(THOUGHT_ENDS)
    return thought.strip().removeprefix(THOUGHT_STARTS).strip(), answer.lstrip("\n")


def _tokens(reply: dict[str, Any]) -> int:
    return (reply.get("usage") or {}).get("completion_tokens") or 0


def _ending(reply: dict[str, Any]) -> str | None:
    reasons = [choice.get("finish_reason") for choice in reply.get("choices", ())]
    return next((reason for reason in reasons if reason not in (None, "stop")), None)
