"""Wording that several recipes share."""

SOURCE_ONLY = "checked against source"
CONFIG_ONLY = "the engine's parser and config accept the plan; never run"
DIFFUSERS_RUN = "run on cpu with small weights; cuda and npu checked against source"
XDIT_RUN = "run on gloo with small weights and a CPU attention kernel; cuda and npu checked against source"
NO_NPU_PIPEFUSION = "xfuser asserts that PipeFusion is off on NPU"
OMNI_IGNORES = "vLLM-Omni would start with only a warning, and not split the sequence"
OMNI_NO_DP = {
    "dp": "vLLM-Omni's dp ranks would all work on the same request; start one server for each replica"
}
