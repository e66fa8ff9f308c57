"""Several engines behind a router: its client, and the proof that they work together."""

import time
from secrets import token_hex

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.runs.serving.canary import COUNTING, Proof, prove_ready
from launcher.runs.serving.client import Client

DECODE = "decode"
TRIES_FOR_EACH = 4  # other clients may take an engine's turn
METRICS_SECONDS = 3.0
# Older connectors send only whole blocks, which hold up to 128 tokens.
LONGEST_PROMPT = 300


class RouterClient(Client):
    """Requests go through the router. It passes a question to any one engine, so we ask them all."""

    health_route = "/liveness"  # its /health fails while it doubts any one engine
    engines: dict[str, Client]  # by name, such as "decode 0"

    @property
    def decoders(self) -> dict[str, Client]:
        return {name: one for name, one in self.engines.items() if name.startswith(DECODE)}

    def work_so_far(self) -> list[str]:
        return [line for one in self.engines.values() for line in one.work_so_far()]

    def running(self) -> int | None:
        counts = [n for one in self.engines.values() if (n := one.running()) is not None]
        return sum(counts) if counts else None

    def is_resting(self) -> bool | None:
        answers = [one.is_resting() for one in self.engines.values()]
        return any(answers) or (None if None in answers else False)

    def context(self) -> int | None:
        return min(filter(None, (one.context() for one in self.engines.values())), default=None)


def prove_routed(router: RouterClient, launch: Launch) -> Proof:
    if not router.decoders:
        for name, engine in router.engines.items():
            try:
                prove_ready(engine, launch)
            except RunError as problem:
                raise type(problem)(f"{name}: {problem}") from None
    proof = prove_ready(router, launch)
    text = f"{proof.text}, through the router"
    if router.decoders and proof.answered:
        text += f", and {_prove_transfer(router, launch.roles[DECODE])}"
    return Proof(text, proof.probe, proof.answered)


def _prove_transfer(router: RouterClient, decode: Launch) -> str:
    """A decode engine that gets no cache may compute it again, and still answer rightly."""
    waiting = dict(router.decoders)
    room = min(LONGEST_PROMPT, (router.context() or 4 * LONGEST_PROMPT) // 4)
    for tries_left in reversed(range(TRIES_FOR_EACH * len(waiting))):
        # A new start, since decode asks for nothing that its own prefix cache holds.
        router.complete(f"{token_hex(2)}{' a' * room} {COUNTING[0]}", max_tokens=2, temperature=0)
        deadline = time.monotonic() + (0 if tries_left else METRICS_SECONDS)
        while True:
            received = {name: _received(engine, decode) for name, engine in waiting.items()}
            if None in received.values():
                return "decode keeps no count of the cache that it received, so that was not checked"
            waiting = {name: waiting[name] for name, tokens in received.items() if not tokens}
            if not waiting:
                return "decode received prefill's cache"
            if time.monotonic() >= deadline:
                break
            time.sleep(0.2)
    raise RunError(
        f"the router answers, but no cache from prefill reached {' or '.join(waiting)}. "
        "Look for the connector's errors in the log, and check that the engines reach each other's ports."
    )


def _received(engine: Client, decode: Launch) -> float | None:
    metrics = engine.get("/metrics", engine.spec.timeouts.request)
    return decode.server.tokens_received(metrics.text) if metrics else None
