"""Follow a server: wait until it really answers, then do each run's workload on it."""

import time
from functools import partial

from launcher.errors import RunError
from launcher.execution.batch import Finish
from launcher.execution.bench import bench
from launcher.execution.canary import prove_ready, speak
from launcher.execution.client import Answer, Client, Refused, TimedOut, base_url
from launcher.execution.run import Run
from launcher.execution.watch import Watch
from launcher.files import write_atomically
from launcher.show.server import ready_text

HEALTH_SECONDS = 0.5
# Between heartbeats. /health stays 200 when another node has died, so those are asked more often.
ONE_NODE_SECONDS, SEVERAL_NODES_SECONDS = 30, 2


def follow_server(runs: list[Run], watch: Watch, finish: Finish) -> None:
    first = runs[0]
    if first.spec.cluster.rank:  # a follower has no port: it lives until it is stopped
        watch.enter("serving for the head node")
        while True:
            watch.require_server()
    client = _wait_for_port(first, watch)
    watch.enter("answering a first request")
    watch.ready = True
    proof = watch.during(partial(prove_ready, client, first.judgement.launch))
    ready = {"ready_seconds": round(time.monotonic() - watch.began, 1), "proof": proof}
    watch.task.say(ready_text(client, first, proof))
    for position, run in enumerate(runs):
        run.metrics |= ready
        if run.spec.workload == "serve":
            _stay_up(run, client, watch)
        elif run.spec.workload == "bench":
            bench(run, client, watch, position)
        else:
            _generate(run, client, watch)
        finish(run)


def _wait_for_port(run: Run, watch: Watch) -> Client:
    assert run.plan is not None and run.plan.server is not None
    server, limit, client = run.plan.server, run.spec.timeouts.start, None
    while True:
        _pause(watch, HEALTH_SECONDS)
        watch.require_activity()
        if time.monotonic() - watch.began > limit:
            raise RunError(f"it was not ready within {limit:g} s (timeouts.start), {watch.where}")
        if watch.job.waiting():
            continue
        url = base_url(server, run.spec, watch.job.host())
        if client is None or client.url != url:
            client = Client(url, server.model, run.spec)
        if watch.during(client.is_healthy):
            return client


def _pause(watch: Watch, seconds: float) -> None:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        watch.require_server()


def _stay_up(run: Run, client: Client, watch: Watch) -> None:
    watch.enter("serving")
    between = SEVERAL_NODES_SECONDS if run.spec.platform.nodes > 1 else ONE_NODE_SECONDS
    while True:
        _pause(watch, min(between, run.spec.timeouts.request))
        watch.during(partial(_heartbeat, client, run.judgement.launch.recipe.output))


def _heartbeat(client: Client, output: str) -> None:
    """A busy server may keep us waiting. It hangs only if it also makes no tokens for anyone else."""
    if output == "image":
        if (health := client.get("/health")) is not None and health.is_server_error:
            raise RunError(f"/health answered {health.status_code} while serving")
        return
    before = client.tokens_so_far()
    try:
        if output == "speech":
            client.chat("Hi", max_tokens=1, modalities=["text"])
        else:
            client.complete("Hi", max_tokens=1)
    except Refused:
        pass
    except TimedOut as problem:
        if client.tokens_so_far() == before:
            raise RunError(f"it hung while serving: {problem}") from None


def _generate(run: Run, client: Client, watch: Watch) -> None:
    assert run.folder is not None
    folder, prompts = run.folder / "outputs", run.spec.prompts
    folder.mkdir(exist_ok=True)
    watch.enter("generating")
    began = time.monotonic()
    for index, prompt in enumerate(prompts):
        for suffix, content in watch.during(partial(_answer, run, client, prompt)).items():
            path = folder / f"{index:04d}.{suffix}"
            write_atomically(path, content)
            run.outputs.append(str(path))
        watch.task.advance((index + 1) / len(prompts))
    unit = "image" if run.judgement.launch.recipe.output == "image" else "answer"
    run.metrics[f"seconds_per_{unit}"] = (time.monotonic() - began) / len(prompts)


def _answer(run: Run, client: Client, prompt: str) -> dict[str, str | bytes]:
    """The files for one prompt, by suffix."""
    spec, output = run.spec, run.judgement.launch.recipe.output
    if output == "image":
        return {"png": client.picture(prompt, spec.image, spec.negative_prompt)}
    sampling = {
        "max_tokens": spec.text.max_tokens,
        "temperature": spec.text.temperature,
        "seed": spec.text.seed,
    }
    answer = (
        speak(client, spec, prompt, **sampling) if output == "speech" else _write(client, prompt, sampling)
    )
    # Dummy weights may well pick tokens that have no text.
    if not (answer.text.strip() or (spec.rehearse and answer.tokens)):
        raise RunError(f"the answer to {prompt[:80]!r} is empty")
    return {"txt": answer.text, "wav": answer.audio} if answer.audio else {"txt": answer.text}


def _write(client: Client, prompt: str, sampling: dict[str, float]) -> Answer:
    try:
        return client.chat(prompt, None, **sampling)
    except Refused as problem:
        if "chat template" not in str(problem).lower():
            raise
        return client.complete(prompt, **sampling)  # a base model continues the text
