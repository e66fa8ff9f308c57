"""`job.serve`, as backends/diffusers/server.py writes it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    names: list[str]  # that a request may call the model by. The first is listed
    queue: int  # requests that may wait, beside one for each replica
    most_pixels: int
    fixed_seed: bool  # else a request without a seed gets a random one
    hang_seconds: float  # without a step or an answer from a replica, until /health fails
    drain_seconds: float
