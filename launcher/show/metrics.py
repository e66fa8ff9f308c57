"""The measures that a run can have, and their headings."""

from typing import Any

HEADINGS = {
    "seconds_per_image": "s/image",
    "seconds_per_step": "s/step",
    "images_per_minute": "images/min",
    "peak_memory_gib": "peak GiB",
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
