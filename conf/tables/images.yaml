# The engines' own container images: the backends that each holds, and the platform that it is built for.
vllm/vllm-openai: {backends: [vllm], platform: cuda}
vllm/vllm-omni: {backends: [vllm, vllm-omni], platform: cuda}
quay.io/ascend/vllm-ascend: {backends: [vllm], platform: npu}
