"""Estimates of the memory on the fullest device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from launcher.memory.result import Memory

if TYPE_CHECKING:
    from launcher.launch import Launch

__all__ = ["Memory", "estimate"]


def estimate(launch: Launch) -> Memory | None:
    """None where too little is known of the model."""
    if launch.backend != "vllm" and launch.diffusion:
        from launcher.memory.diffusion import diffusion_memory

        return diffusion_memory(launch, launch.diffusion)
    if launch.backend == "vllm-omni":
        from launcher.memory.stages import stages_memory

        return stages_memory(launch)
    if launch.backend == "vllm" and launch.language:
        from launcher.memory.language import language_memory

        return language_memory(launch, launch.language)
    return None
