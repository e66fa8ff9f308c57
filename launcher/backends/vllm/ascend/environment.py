"""The variables that vllm-ascend's guides set, by release, chip and node count."""

from launcher.core.launch import Launch

TWO_NODE_BUFFER_MB = "200"


def ascend_env(launch: Launch) -> dict[str, str]:
    """Devices and network interfaces are left to `placement.process_env`."""
    series = launch.hardware.device.series
    env = {"OMP_PROC_BIND": "false", "OMP_NUM_THREADS": "1"}
    # Sleep mode's allocator refuses expandable segments.
    if not launch.args.get("enable-sleep-mode"):
        env["PYTORCH_NPU_ALLOC_CONF"] = "expandable_segments:True"
    # Collectives on the vector cores leave more streams for graphs.
    if series in ("A2", "A3") and launch.devices_needed > 1 and launch.uses("vllm_ascend>=0.9.1rc1"):
        env["HCCL_OP_EXPANSION_MODE"] = "AIV"
    if launch.spec.platform.nodes > 1:
        env["HCCL_BUFFSIZE"] = TWO_NODE_BUFFER_MB
        if series == "A2":
            # The guides for several A2 nodes use these in place of AIV.
            env.pop("HCCL_OP_EXPANSION_MODE", None)
            env |= {"HCCL_INTRA_PCIE_ENABLE": "1", "HCCL_INTRA_ROCE_ENABLE": "0"}
    if launch.uses("vllm_ascend<0.9"):
        env["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"  # a forked process cannot use the NPU again
    return env
