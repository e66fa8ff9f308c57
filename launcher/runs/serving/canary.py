"""A server is ready once it has answered a real request, and with real weights answered it right."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.spec import Image, RunSpec
from launcher.recipes.pictures import omni_request
from launcher.runs.serving.client import (
    GENERATIONS,
    Answer,
    Busy,
    Client,
    Content,
    Refused,
    RequestFailed,
    TimedOut,
)
from launcher.runs.serving.pictures import PICTURE, answered_probe
from launcher.runs.serving.probes import (
    CHAT,
    COMPLETION,
    PICTURE_EDIT,
    SPEECH,
    STAGED_CHAT,
    WITHOUT_TEXT,
    Probe,
)

T = TypeVar("T")
# Each right answer spans many decode steps: a broken decode graph still gets the first token right.
COUNTING = ("1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,", r"13\W+14\W+15\W+16\W+17")
COPYING = ("the quick brown fox jumps over the lazy dog. " * 3 + "the quick", r"fox jumps over the lazy dog")
ASKING = ("Count from 1 to 12 in digits, separated by commas.", r"5\W+6\W+7\W+8\W+9\W+10")
COMPLETION_TOKENS, CHAT_TOKENS = 32, 200
SMALL_PICTURE = Image(height=256, width=256, steps=2)
THINKER_SECONDS = 20


@dataclass(frozen=True)
class Proof:
    text: str
    probe: Probe | None  # the kind of request that this server answers
    answered: bool = True  # else it is busy or asleep, and gets no further request


def prove_ready(client: Client, launch: Launch) -> Proof:
    if launch.backend.has_worker:
        return _prove_own(client, launch)
    before = client.work_so_far()
    try:
        return _Trial(client, launch).proof()
    except RunError as problem:
        # Its users may get there first, and fill its queue or put it to sleep.
        busy = isinstance(problem, TimedOut) and client.work_so_far() not in (before, [])
        if not launch.spec.stays_up or not (busy or client.is_resting()):
            raise
        probe = {"text": COMPLETION, "speech": STAGED_CHAT}.get(launch.recipe.output)
        state = "busy" if busy else "asleep or paused"
        return Proof(f"it is {state}, so no answer was checked", probe, answered=False)


def _prove_own(client: Client, launch: Launch) -> Proof:
    try:
        return Proof("it made a picture", answered_probe(client))
    except Busy:
        if not launch.spec.stays_up:
            raise
        return Proof("it is busy, so no answer was checked", PICTURE, answered=False)


def has_real_weights(launch: Launch) -> bool:
    return not launch.spec.rehearse and launch.args.get("load-format") != "dummy"


def judges_answers(launch: Launch) -> bool:
    return launch.spec.serve.canary and has_real_weights(launch)


class _Trial:
    """Try each kind of request until one is answered."""

    def __init__(self, client: Client, launch: Launch) -> None:
        self.client, self.launch, self.spec = client, launch, launch.spec
        self.failures: list[RequestFailed] = []

    def proof(self) -> Proof:
        output = self.launch.recipe.output
        if proof := self._picture() if output == "image" else self._text(staged=output == "speech"):
            return proof
        others = {"image": (PICTURE_EDIT, SPEECH), "text": WITHOUT_TEXT}.get(output, ())
        for probe in others:
            if self._attempt(partial(self._sent, probe)):
                return Proof(f"it answered {probe.kind} request, whose result was not checked", probe)
        errors = [failure for failure in self.failures if not isinstance(failure, Refused)]
        # A model of no known family may well break on requests that are not of its kind.
        broken = errors and not (self.spec.model.family == "other" and self.client.is_healthy())
        if broken or self.spec.workload != "serve":
            raise (errors or self.failures)[0]
        return Proof(f"/health answers, but no request that launch knows did ({self.failures[0]})", None)

    def _sent(self, probe: Probe) -> bool:
        probe.send(self.client)
        return True

    def _attempt(self, request: Callable[[], T], again: bool = True) -> T | None:
        try:
            return request()
        except TimedOut:
            raise
        except RequestFailed as problem:
            self.failures.append(problem)
            return self._attempt(request, False) if again and not isinstance(problem, Refused) else None

    def _picture(self) -> Proof | None:
        small = replace(self.spec, image=SMALL_PICTURE, negative_prompt=None, media=())
        if not self._attempt(partial(self.client.picture, small, "a grey square")):
            return None
        example = omni_request(self.spec, "a red fox")
        return Proof("it made a small picture", Probe("a picture", GENERATIONS, example, cheap=False))

    def _text(self, staged: bool) -> Proof | None:
        """One right answer is enough, since a small or unusual model may miss the others."""
        judged, answers = judges_answers(self.launch), []
        continued = [(COMPLETION, COUNTING), (COMPLETION, COPYING), (CHAT, ASKING)]
        for probe, (prompt, expected) in [(STAGED_CHAT, ASKING)] if staged else continued:
            if (answer := self._attempt(partial(self._ask, probe, prompt))) is None:
                continue
            answers.append((prompt, answer.reasoning + answer.text))
            if judged and not re.search(expected, answers[-1][1], re.IGNORECASE):
                continue
            if staged and not self._attempt(
                partial(speak, self.client, self.spec, "Say hello.", max_tokens=16)
            ):
                raise self.failures[-1]
            unchecked = "it answered a request, whose text was not checked"
            return Proof("it gave a known answer" if judged else unchecked, probe)
        if answers:
            shown = "".join(f"\n  asked: {question!r}\n  got:   {text[:300]!r}" for question, text in answers)
            raise RunError(
                f"GIBBERISH: the server is up, but got every known answer wrong.{shown}\n"
                "Try engine.cudagraph_mode=PIECEWISE, then a simpler layout. "
                "For a model that cannot know these answers, set serve.canary=false."
            )
        return None

    def _ask(self, probe: Probe, prompt: str) -> Answer:
        if probe is COMPLETION:
            return self.client.complete(prompt, max_tokens=COMPLETION_TOKENS, temperature=0)
        try:
            return self.client.chat(prompt, **probe.limits | {"max_tokens": CHAT_TOKENS, "temperature": 0})
        except TimedOut as problem:
            raise TimedOut(f"stage thinker hangs: {problem}") if probe is STAGED_CHAT else problem from None


def speak(client: Client, spec: RunSpec, prompt: Content, **sampling: Any) -> Answer:
    """Ask for text and speech. When that hangs, a text-only request tells which stage is at fault."""
    first, *later = sorted(spec.stages, key=lambda name: spec.stages[name].id) or ["thinker"]
    try:
        answer = client.chat(prompt, None, modalities=["text", "audio"], **sampling)
    except TimedOut as problem:
        try:
            client.chat("Hi", min(THINKER_SECONDS, spec.timeouts.request), modalities=["text"], max_tokens=1)
        except RunError:
            raise TimedOut(f"stage {first} hangs: {problem}") from None
        raise TimedOut(
            f"stage {' or '.join(later)} hangs, while stage {first} still answers: {problem}"
        ) from None
    if later and not answer.audio:
        raise RequestFailed(f"stage {first} answered, but stage {' or '.join(later)} gave no audio")
    return answer
