"""vLLM's own time-outs, set from ours, so that none ends a slow start before timeouts.start does."""

from launcher.backends.shared.placement import seconds_within, unless_exported
from launcher.core.launch import Launch

LONGEST_POLL = 2_147_483  # vLLM waits in milliseconds, which must fit 32 bits
# Flags for ranks that wait for each other: the releases that have each, and its default.
VLLM_FLAGS = {
    "distributed-timeout-seconds": ("vllm>=0.18", 600),
    "cpu-distributed-timeout-seconds": ("vllm>=0.22", 1800),
}


def vllm_timeouts(launch: Launch) -> dict[str, str]:
    ours = launch.spec.timeouts
    seconds = {
        "VLLM_ENGINE_READY_TIMEOUT_S": seconds_within(ours.start, 600, LONGEST_POLL),
        "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS": seconds_within(ours.request, 300, LONGEST_POLL),
    }
    return unless_exported(launch, seconds)


def vllm_timeout_flags(launch: Launch) -> dict[str, int]:
    """An older vLLM would stop at a flag that it lacks, so an assumed release gets none."""
    # Fault tolerance finds a lost rank by these very time-outs.
    if launch.parallel.world == 1 or launch.args.get("enable-fault-tolerance"):
        return {}
    return {
        flag: seconds_within(launch.spec.timeouts.start, default, LONGEST_POLL)
        for flag, (versions, default) in VLLM_FLAGS.items()
        if launch.versions.stated("vllm") and launch.uses(versions)
    }
