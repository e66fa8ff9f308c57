"""Estimates of the memory on the fullest device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from launcher.launch import Launch


class Memory(Struct, frozen=True):
    weights_gib: float
    total_gib: float
    components: dict[str, float]  # GiB by name; they add up to the total
    capacity_gib: float | None = None
    kv_bytes_per_token: float | None = None
    longest_context: int | None = None
    assumptions: tuple[str, ...] = ()


def estimate(launch: Launch) -> Memory | None:
    return None
