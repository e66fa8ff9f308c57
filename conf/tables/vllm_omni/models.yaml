# Staged models that have no recipe, by a pattern for their names. The file that vLLM-Omni bundles for
# each gives every stage one device, out of this many: vllm_omni/deploy/, and stage_configs/ before 0.20.
- {names: 'qwen2[._]+5[_-]omni', versions: "vllm_omni<0.33", devices: {cuda: 2}}
- {names: 'qwen2[._]+5[_-]omni', versions: "vllm_omni>=0.16,<0.33", devices: {npu: 3}}
- {names: 'glm[_-]image', versions: "vllm_omni>=0.16,<0.33", devices: {cuda: 2}}
- {names: 'qwen3[_-]tts|voxcpm2|cosyvoice3|voxtral.*tts', versions: "vllm_omni>=0.20,<0.33", devices: {cuda: 1, npu: 1}}
