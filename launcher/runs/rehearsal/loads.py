"""The loads that kill real servers. Each sends its requests, and says in words what it covered."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from functools import partial
from random import Random
from typing import Any

from launcher.core.launch import Launch
from launcher.core.miniature import Miniature
from launcher.runs.rehearsal.media import MEDIA
from launcher.runs.rehearsal.samples import STEPS_COMPARED, Sample, complete, sample
from launcher.runs.serving.canary import speak
from launcher.runs.serving.client import FOREVER_SECONDS, Client, Refused, RequestFailed
from launcher.runs.serving.probes import CHAT, COMPLETION, STAGED_CHAT, Probe
from launcher.runs.watch import in_background

Request = Callable[[], object]
Load = Callable[[], str]
ALONE, BATCH, PREFIXES, LONG = "single requests", "a full batch", "repeated prefixes", "a long prompt"
SAMPLING, MIXED = "sampling", "mixed requests"
CONNECTIONS, MOST_AT_ONCE, LARGEST_BATCH = 16, 128, 4096
ANSWER = 8  # tokens
# A miniature answers so fast that the first requests may end before the last arrive. Then longer ones follow.
BATCH_ANSWERS = (12, 96, 768)
BATCH_SAMPLES = 8
LONGEST_COMPARED = 20_000  # each compared step costs a whole prefill
USUAL_CONTEXT = 512  # where the server does not tell
POLL_SECONDS = 0.05


class Loads:
    def __init__(self, client: Client, launch: Launch, miniature: Miniature, sampled: bool) -> None:
        self.client, self.launch, self.miniature, self.sampled = client, launch, miniature, sampled
        self.random, self.samples = Random(launch.spec.text.seed), list[Sample]()
        self.context = client.context() or USUAL_CONTEXT
        self.answer = min(ANSWER, self.context // 2)

    def for_server(self, probe: Probe) -> Iterator[tuple[str, Load]]:
        """By name, for a server that answers this kind of request."""
        if probe is COMPLETION:
            yield from {ALONE: self.alone, BATCH: self.batch, PREFIXES: self.prefixes}.items()
            yield from {LONG: self.long, SAMPLING: self.sampling}.items()
        elif probe.cheap:
            yield MIXED, partial(self.mixed, probe)
            if "input" in probe.body or "messages" in probe.body:
                yield LONG, partial(self.long_of_kind, probe)
        if probe in (COMPLETION, CHAT, STAGED_CHAT):
            for kind in self.miniature.media:
                yield MEDIA[kind][0], partial(self.media, kind, CHAT if probe is COMPLETION else probe)
        if probe is STAGED_CHAT:
            yield "speech", self.speech

    def tokens(self, count: int) -> list[int]:
        """Special tokens lie at either end of a vocabulary."""
        vocab = (self.launch.language and self.launch.language.vocab) or 256
        room = self.context - self.answer
        return self.random.choices(range(vocab // 8, vocab // 2 + 1), k=max(1, min(count, room)))

    def request(self, load: str, prompt: list[int], tokens: int) -> Request:
        tokens = min(tokens, self.context - len(prompt))
        if not self.sampled or len(prompt) > LONGEST_COMPARED:
            return partial(complete, self.client, prompt, tokens)
        return lambda: self.samples.append(sample(self.client, load, prompt, tokens))

    def alone(self) -> str:
        for length in (1, 7, 16, 33, 125):  # some answers cross the edge of a cache block
            self.request(ALONE, self.tokens(length), self.answer)()
        return ALONE

    def batch(self) -> str:
        """More requests than seats, so that some are prefilled among others' decode steps."""
        seats, peak = min(self.miniature.batch, LARGEST_BATCH), None
        count = seats + max(BATCH_SAMPLES, seats // 8)
        afterwards = self.random.random()  # timing sets the number of rounds, and must not alter later loads
        for answer in BATCH_ANSWERS:
            before, peak = peak, self.at_once(self._batch(count, min(answer, self.context // 4)))
            if peak is None or peak >= seats or (before and peak <= before):
                break
        self.random.seed(afterwards)
        seen = "" if peak is None else f", {peak} of them seen running at once"
        return f"{count} requests of mixed lengths for a batch of {seats}{seen}"

    def _batch(self, count: int, answer: int) -> list[Request]:
        longest = max(1, min(256, self.context // 2))
        prompts = [self.tokens(round(longest ** self.random.random())) for _ in range(count)]
        plain = prompts[BATCH_SAMPLES:]
        lists = [plain[start::CONNECTIONS] for start in range(min(CONNECTIONS, len(plain)))]
        requests: list[Request] = [
            partial(complete, self.client, some, answer + answer * index // CONNECTIONS)
            for index, some in enumerate(lists)
        ]
        self.samples = [one for one in self.samples if one.load != BATCH]  # of an earlier round
        for index, prompt in enumerate(prompts[:BATCH_SAMPLES]):
            requests.insert(3 * index, self.request(BATCH, prompt, 2 * answer))
        return requests

    def prefixes(self) -> str:
        """Two prefixes, since a cache can also mix them up. Hybrid models have very long cache blocks."""
        shape = self.launch.language
        length = min(2200 if shape and shape.hybrid else 300, self.context // 2)
        both = [self.tokens(length), self.tokens(length)]
        complete(self.client, both, 1)
        tails = [[], *(self.tokens(min(5 * n, length // 2)) for n in range(1, STEPS_COMPARED))]
        self.at_once(
            [self.request(PREFIXES, both[n % 2] + tail, self.answer) for n, tail in enumerate(tails)]
        )
        return f"repeated prefixes of {length} tokens"

    def long(self) -> str:
        """Its answer ends at the context's last token. Short requests run beside its chunks."""
        lengths = sorted({self.context - self.answer, min(self.context - self.answer, LONGEST_COMPARED)})
        for length in lengths:
            beside = partial(complete, self.client, [self.tokens(5), self.tokens(9)], self.answer)
            self.at_once([self.request(LONG, self.tokens(length), self.answer), beside])
        return f"a prompt of {lengths[-1]} tokens in a context of {self.context}"

    def sampling(self) -> str:
        ways: list[dict[str, Any]] = [{"top_p": 0.9}, {"top_k": 20, "seed": 1}, {"repetition_penalty": 1.1}]
        ask = partial(complete, self.client, tokens=self.answer, temperature=0.8)
        self.at_once([partial(ask, self.tokens(9), **way) for way in ways])
        return "sampling with top-p, top-k, a seed and a penalty"

    def mixed(self, probe: Probe) -> str:
        """For a model that takes no completions. Texts share their beginnings."""
        count = min(self.miniature.batch + 1, MOST_AT_ONCE)
        words = [self.random.randint(1, max(1, min(200, self.context // 4))) for _ in range(count)]
        self.at_once([partial(self._send, probe, "hello " * n) for n in words])
        return f"{count} requests at once, each {probe.kind}"

    def long_of_kind(self, probe: Probe) -> str:
        if "input" in probe.body:
            self._send(probe, prompt := self.tokens(self.context))
            return f"a prompt of {len(prompt)} tokens in a context of {self.context}"
        words = max(1, self.context * 9 // 10 - 64)  # room for the chat template
        self._send(probe, "the " * words)
        return f"a prompt of {words} words in a context of {self.context} tokens"

    def media(self, kind: str, probe: Probe) -> str:
        name, make = MEDIA[kind]
        try:
            self._send(probe, [make(self.random), {"type": "text", "text": "Describe it."}])
        except RequestFailed as problem:  # it may lack a package for them, and be sound for text
            raise Refused(str(problem)) from None
        texts = [{"type": "text", "text": "Describe it. " * n} for n in range(1, 2 * CONNECTIONS + 1)]
        contents = [[make(self.random), text] for text in texts]
        # The same ones again come from the caches, and plain text shares the steps with both.
        contents += [*contents[:4], *([text] for text in texts[:4])]
        self.random.shuffle(contents)
        self.at_once([partial(self._send, probe, content) for content in contents])
        return f"{len(texts)} {name} of mixed sizes at once"

    def speech(self) -> str:
        ask = partial(speak, self.client, self.launch.spec, max_tokens=self.answer)
        self.at_once([partial(ask, "Say hello."), partial(ask, "Count to three, please.")])
        return "2 spoken answers at once"

    def _send(self, probe: Probe, content: Any) -> None:
        if probe.upload:
            return probe.send(self.client, FOREVER_SECONDS)
        forms = {"input": content, "documents": [content], "messages": [{"role": "user", "content": content}]}
        body = {name: forms.get(name, value) for name, value in probe.body.items()} | probe.limits
        if "max_tokens" in body:
            body["max_tokens"] = self.answer
        self.client.post(probe.route, body, FOREVER_SECONDS)
        return None

    def at_once(self, requests: Sequence[Request]) -> int | None:
        """Gives the most requests that were seen running, where the server counts them."""
        answers, counts = [in_background(request) for request in requests], []
        while True:
            counts.append(self.client.running())
            if not wait(answers, POLL_SECONDS).not_done:
                break
        problems = [problem for answer in answers if (problem := answer.exception())]
        if problems:  # a refusal must not hide a failure
            raise min(problems, key=lambda one: (isinstance(one, Refused), isinstance(one, RequestFailed)))
        return max((count for count in counts if count is not None), default=None)
