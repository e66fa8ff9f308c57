"""What a run measured and how it ended, in words."""

from typing import Any

from launcher.runs.run import Record

MOST_ANSWERS_NAMED = 20
HEADINGS = {
    "seconds_per_image": "s/image",
    "seconds_per_step": "s/step",
    "images_per_minute": "images/min",
    "peak_memory_gib": "peak GiB",
    "skipped_steps": "steps skipped",
    "compile_seconds": "s compiling",
    "speed_up": "speed-up",
    "distance": "distance",
    "tokens_per_second": "tokens/s",
    "requests_per_second": "requests/s",
    "first_token_ms": "ms to first token",
    "per_token_ms": "ms/token",
    "failed_requests": "failed requests",
    "seconds_per_answer": "s/answer",
}


def metrics_text(metrics: dict[str, Any]) -> str:
    parts = [
        f"{metrics[name]:.4g} {heading}"
        for name, heading in HEADINGS.items()
        if metrics.get(name) is not None
    ]
    return ", ".join([*parts, *([f"{metrics['seconds']:.1f} s in all"] if "seconds" in metrics else [])])


def cause_of(entry: Record) -> str:
    """One line: the root cause in the log where there is one."""
    causes = [finding["message"] for finding in entry.get("diagnosis") or ()]
    return (causes[0] if causes else entry.get("error") or "").partition("\n")[0]


def cut_answers(entry: Record) -> dict[str, str]:
    """The answers that are not whole, by the reason."""
    cut = entry["metrics"].get("cut_answers", {})
    named = {why: [f"answer {number}" for number in cut if cut[number] == why] for why in cut.values()}
    return {
        why: ", ".join(names[:MOST_ANSWERS_NAMED]) + " ..." * (len(names) > MOST_ANSWERS_NAMED)
        for why, names in named.items()
    }
