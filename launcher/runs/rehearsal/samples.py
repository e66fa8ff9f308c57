"""Answers with their log-probabilities, and the same steps asked again in the plainest way."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from launcher.core.miniature import Precision
from launcher.runs.rehearsal.distance import Difference, Top, distance, telling
from launcher.runs.serving.client import FOREVER_SECONDS, Client, Refused, RequestFailed

# A model's generation_config.json may set penalties, which treat prompt and answer differently.
GREEDY = {"temperature": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
LOGPROBS = {"logprobs": 20, "return_tokens_as_token_ids": True}  # the most that vLLM allows by default
NOT_A_NUMBER = re.compile(r"not JSON compliant|\bnan\b", re.IGNORECASE)
STEPS_COMPARED = 5
UNRELATED_TOKENS = 64


@dataclass(frozen=True)
class Sample:
    load: str  # what the server was doing, such as "a full batch"
    prompt: list[int]
    tokens: list[int]
    tops: list[Top]  # one for each token. A single empty one where the answer held NaN


def complete(client: Client, prompt: Any, tokens: int, **fields: Any) -> list[dict[str, Any]]:
    """The choices for one prompt, or for a list of them."""
    body = {"prompt": prompt, "max_tokens": tokens, "ignore_eos": True} | GREEDY | fields
    choices = client.post("/v1/completions", body, FOREVER_SECONDS).get("choices") or []
    if not choices or any(choice.get("finish_reason") in ("abort", "error") for choice in choices):
        raise RequestFailed("the server broke off an answer")
    return choices


def sample(client: Client, load: str, prompt: list[int], tokens: int, **fields: Any) -> Sample:
    try:
        found = complete(client, prompt, tokens, **LOGPROBS, **fields)[0].get("logprobs") or {}
    except RequestFailed as problem:
        if NOT_A_NUMBER.search(str(problem)):
            return Sample(load, prompt, [], [{}])
        raise
    try:
        chosen = [int(token.removeprefix("token_id:")) for token in found["tokens"]]
        tops = [_numbers(top) for top in found["top_logprobs"]]
    except (AttributeError, LookupError, TypeError, ValueError):
        chosen, tops = [], []
    if not tops or len(tops) != len(chosen):
        raise Refused("its answers have no log-probabilities by token id")
    return Sample(load, prompt, chosen, tops)


def _numbers(top: dict[str, float | None]) -> Top:
    numbers = {token: value for token, value in top.items() if value is not None and math.isfinite(value)}
    return numbers if len(numbers) == len(top) else {}


def compare(client: Client, samples: Sequence[Sample], precision: Precision) -> Difference | None:
    """Ask for single steps again, each alone and as a whole prompt, so that no decode step or cache is used.

    The prompt holds the tokens that the first answer chose, so a near-tie cannot lead the two apart.
    `prompt_logprobs` would take fewer requests, but its logits can exhaust a sound server's memory.
    """
    found, unrelated = [], []
    for index, one in enumerate(samples):
        last = len(one.tops) - 1
        for step in sorted({math.ceil(last * n / (STEPS_COMPARED - 1)) for n in range(STEPS_COMPARED)}):
            prompt = one.prompt + one.tokens[:step]
            if again := _next_token(client, prompt):
                found.append(Difference(distance(one.tops[step], again), _place(one, step, samples)))
        stranger = samples[index - 1].prompt[: min(len(prompt) - 1, UNRELATED_TOKENS)]
        if again and stranger and (other := _next_token(client, stranger + prompt[-1:])):
            unrelated.append(distance(again, other))
    return telling(found, unrelated, precision)


def _next_token(client: Client, prompt: list[int]) -> Top:
    try:
        return sample(client, "", prompt, 1, cache_salt=os.urandom(16).hex()).tops[0]
    except Refused:  # as where its context is shorter
        return {}


def _place(one: Sample, step: int, samples: Sequence[Sample]) -> str:
    """A median needs several values, so a load with few samples has its steps taken together."""
    if sum(other.load == one.load for other in samples) < STEPS_COMPARED or not one.tokens:
        return one.load
    return f"the {'decode steps' if step else 'prefill'} of {one.load}"
