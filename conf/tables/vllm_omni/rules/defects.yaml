topic: known defects
kind: defect
rules:

- code: omni-npu-ulysses-contiguous
  versions: vllm_omni<0.12.0rc1
  severity: error
  backends: [vllm-omni]
  platforms: [npu]
  when: {parallel.ulysses: ">1"}
  message: >-
    Ulysses hands HCCL's all-gather a tensor that is not contiguous, so the first request fails with
    "Tensors must be contiguous" (ERR02002)
  fix: Use vllm-omni 0.14.0 or later, or the diffusers backend.
  options: &to_0_14
    - {versions.vllm_omni: 0.14.0}
    - {versions.vllm_omni: 0.14.0, versions.vllm: 0.14.1, versions.vllm_ascend: 0.14.0rc1, versions.torch: null,
       versions.torch_npu: null}
  source: https://github.com/vllm-project/vllm-omni/issues/598

- code: omni-npu-ulysses-early
  versions: vllm_omni>=0.12.0rc1,<0.14.0
  severity: warning
  backends: [vllm-omni]
  platforms: [npu]
  when: {parallel.ulysses: ">1"}
  message: >-
    Ulysses on NPU failed with "Tensors must be contiguous" (ERR02002) until just before the 0.12.0rc1 wheel,
    so a source build of this line may still have the fault
  fix: Use vllm-omni 0.14.0 or later.
  options: *to_0_14
  source: https://github.com/vllm-project/vllm-omni/pull/597

- code: omni-realtime
  versions: vllm_omni>=0.24.0rc1,<0.28.0rc1
  severity: warning
  backends: [vllm-omni]
  when: {spec.model.family: qwen3-omni, spec.stages.talker: true, spec.workload: serve}
  message: >-
    /v1/realtime is unreliable: with async_chunk on, the talker can crash ("The expanded size of the tensor
    must match the existing size (0)") or never end its audio, and with it off the server hangs after the text
  fix: Use /v1/chat/completions, which is not affected. No setting is known to avoid both faults.
  source: https://github.com/vllm-project/vllm-omni/issues/5234

- code: omni-hsdp-fp8
  versions: vllm_omni>=0.16.0rc1,<0.23.0rc1
  severity: error
  backends: [vllm-omni]
  platforms: [cuda]
  when: &hsdp_with_fp8 {settings.use-hsdp: true, spec.engine.quantization: fp8}
  message: HSDP loads the weights on the host, where quantising them to FP8 calls a CUDA-only operator
  fix: Keep only one of them, or use vllm-omni 0.28 or later.
  options: &without_fp8 [{engine.quantization: null}]
  source: https://github.com/vllm-project/vllm-omni/issues/2159

- code: omni-hsdp-fp8-layout
  versions: vllm_omni>=0.25.0rc1,<0.27.0rc1
  severity: warning
  backends: [vllm-omni]
  platforms: [cuda]
  when: *hsdp_with_fp8
  message: HSDP can refuse the weights that vLLM's newer FP8 method leaves transposed
  fix: Keep only one of them, or use vllm-omni 0.28 or later.
  options: *without_fp8
  source: https://github.com/vllm-project/vllm-omni/pull/5677

- code: omni-npu-hunyuan-import
  versions: vllm_omni>=0.24.0rc1,<0.26.0rc1
  severity: error
  backends: [vllm-omni]
  platforms: [npu]
  when:
    spec.model.path: {matches: 'hunyuan.?image.?3'}
    versions.known.vllm_ascend: {matches: '^0\.2[4-6]\.'}
  message: HunyuanImage 3 imports AscendFusedMoE, which vllm-ascend removed in 0.24
  fix: Use vllm-omni 0.26 or later.
  source: https://github.com/vllm-project/vllm-omni/issues/5350

- code: omni-offload-cache-dit
  versions: vllm_omni>=0.16.0,<0.17.0rc1
  severity: error
  backends: [vllm-omni]
  when: {spec.model.family: qwen-image, spec.engine.offload: sequential, settings.cache-backend: cache_dit}
  message: layerwise offload hides the blocks' signatures from cache-dit ("No block forward pattern matched")
  fix: Keep one of them, or use vllm-omni 0.18 or later.
  options: [{engine.args.cache-backend: null}]
  source: https://github.com/vllm-project/vllm-omni/pull/1786

- code: omni-offload-fp8
  versions: vllm_omni>=0.16.0rc1,<0.17.0rc1
  severity: error
  backends: [vllm-omni]
  platforms: [cuda]
  when: {spec.engine.quantization: fp8, spec.engine.offload: [model, sequential]}
  message: offloading loads the weights on the host, where quantising them to FP8 calls a CUDA-only operator
  fix: Keep only one of them, or use vllm-omni 0.18 or later.
  options: *without_fp8
  source: https://github.com/vllm-project/vllm-omni/pull/1473

- code: omni-teacache-ulysses
  versions: vllm_omni==0.18.0rc1
  severity: error
  backends: [vllm-omni]
  when: {spec.model.family: qwen-image, parallel.ulysses: ">1", settings.cache-backend: tea_cache}
  message: TeaCache goes round the module that splits the sequence, so requests fail with Ulysses
  fix: Keep one of them, or use vllm-omni 0.18.0 or later.
  options: [{engine.args.cache-backend: null}]
  source: https://github.com/vllm-project/vllm-omni/issues/2092
