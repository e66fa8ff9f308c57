"""A wrong tool parser leaves a server healthy, and hands every tool call to its clients as text."""

import json
from typing import Any

from launcher.runs.serving.client import Client, RequestFailed

TOOL = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
REQUEST = {
    "messages": [{"role": "user", "content": "What is the weather in Paris now? Call the get_weather tool."}],
    "tools": [{"type": "function", "function": TOOL}],
    "tool_choice": "auto",  # a named or required call is forced into JSON, and passes the parser by
    "temperature": 0,
}
MOST_TOKENS, MOST_SECONDS = 1024, 120  # a model may reason first


def tool_call_problem(client: Client, parser: str, **fields: Any) -> str | None:
    """None when the server gave back a parsed call."""
    body = REQUEST | fields | {"max_tokens": min(MOST_TOKENS, (client.context() or 2 * MOST_TOKENS) // 2)}
    try:
        reply = client.post("/v1/chat/completions", body, min(MOST_SECONDS, client.spec.timeouts.request))
    except RequestFailed as problem:
        return f"the tool call for the parser {parser} failed: {problem}"
    choice = (reply.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    calls = [call.get("function") or {} for call in message.get("tool_calls") or ()]
    if any(map(_is_whole, calls)):
        return None
    text = str(
        calls or message.get("content") or message.get("reasoning") or message.get("reasoning_content")
    )
    cut = ", and was cut short" * (choice.get("finish_reason") == "length")
    return (
        f"the tool call was not parsed by {parser}. The answer was {text[:300]!r}{cut}. "
        "Check that --tool-call-parser and the chat template suit this model."
    )


def _is_whole(call: dict[str, Any]) -> bool:
    try:
        return call.get("name") == TOOL["name"] and "city" in json.loads(call["arguments"])
    except (LookupError, TypeError, ValueError):
        return False
