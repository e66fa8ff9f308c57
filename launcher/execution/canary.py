"""A server is ready once it has answered a real request, and with real weights answered it right."""

import re
from collections.abc import Callable

from launcher.errors import RunError
from launcher.execution.client import Answer, Client, Refused, TimedOut
from launcher.launch import Launch
from launcher.spec import Image, RunSpec

# Each right answer spans many decode steps: a broken decode graph still gets the first token right.
COUNTING = ("1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,", r"13\W+14\W+15\W+16\W+17")
COPYING = ("the quick brown fox jumps over the lazy dog. " * 3 + "the quick", r"fox jumps over the lazy dog")
ASKING = ("Count from 1 to 12 in digits, separated by commas.", r"5\W+6\W+7\W+8\W+9\W+10")
COMPLETION_TOKENS, CHAT_TOKENS = 32, 200
SMALL_PICTURE = Image(height=256, width=256, steps=2)
THINKER_SECONDS = 20


def prove_ready(client: Client, launch: Launch) -> str:
    """Says what was proved."""
    spec, output = launch.spec, launch.recipe.output
    if output == "image":
        client.picture("a grey square", SMALL_PICTURE, None)
        return "it made a small picture"
    known_weights = spec.serve.canary and not spec.rehearse and launch.args.get("load-format") != "dummy"
    right, answers = _ask_known_questions(client, output == "speech", known_weights)
    if not answers:
        client.post("/v1/embeddings", {"input": "hello"})
        return "it answered an embedding request, whose values were not checked"
    if known_weights and not right:
        shown = "".join(f"\n  asked: {question!r}\n  got:   {text[:300]!r}" for question, text in answers)
        raise RunError(
            f"GIBBERISH: the server is up, but got every known answer wrong.{shown}\n"
            "Try engine.cudagraph_mode=PIECEWISE, then a simpler layout. "
            "For a model that cannot know these answers, set serve.canary=false."
        )
    if output == "speech":
        speak(client, spec, "Say hello.", max_tokens=16)
    return "it gave a known answer" if known_weights else "it answered a request, whose text was not checked"


def _ask_known_questions(client: Client, staged: bool, judge: bool) -> tuple[bool, list[tuple[str, str]]]:
    """One right answer is enough, since a small or unusual model may miss the others."""

    def complete(prompt: str) -> Answer:
        return client.complete(prompt, max_tokens=COMPLETION_TOKENS, temperature=0)

    def chat(prompt: str) -> Answer:
        text_only = {"modalities": ["text"]} if staged else {}
        try:
            return client.chat(prompt, None, max_tokens=CHAT_TOKENS, temperature=0, **text_only)
        except TimedOut as problem:
            raise TimedOut(f"stage thinker hangs: {problem}" if staged else str(problem)) from None

    questions: list[tuple[Callable[[str], Answer], tuple[str, str]]] = [(chat, ASKING)]
    if not staged:
        questions = [(complete, COUNTING), (complete, COPYING), *questions]
    answers = []
    for ask, (prompt, expected) in questions:
        try:
            text = ask(prompt).text
        except Refused:  # no chat template, or a model that generates nothing
            if staged:
                raise
            continue
        answers.append((prompt, text))
        if not judge or re.search(expected, text, re.IGNORECASE):
            return True, answers
    return False, answers


def speak(client: Client, spec: RunSpec, prompt: str, **sampling: float) -> Answer:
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
        raise RunError(f"stage {first} answered, but stage {' or '.join(later)} gave no audio")
    return answer
