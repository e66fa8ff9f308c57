topic: known defects
kind: defect
rules:

- code: dcp-flashmla-crash
  versions: vllm>=0.11.0rc0,<0.11.1rc1
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    parallel.dcp: ">1"
    language.mla: true
    hardware.device.capability: 9.0
    spec.env.VLLM_ATTENTION_BACKEND: [false, FLASHMLA]
  message: >-
    with dcp on Hopper, vLLM 0.11.0 dies while starting, in every graph mode: FlashMLA's output has a dimension
    more than the merge kernel expects ("got multiple values for argument 'HEAD_DIM'")
  fix: Upgrade to vLLM 0.11.1 or later, or drop dcp.
  options: [{parallel.dcp: 1}]
  source: https://github.com/vllm-project/vllm/pull/26509

- &prefix_cache
  code: dcp-prefix-cache
  versions: vllm>=0.11.0rc0,<0.11.1rc1
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    parallel.dcp: ">1"
    settings.enable-prefix-caching: {not: {matches: "^False$"}}
  message: >-
    before vLLM 0.11.1 the prefix cache's hashes ignore dcp, so a request can be answered from the context of
    another
  fix: Upgrade to vLLM 0.11.1 or later, or turn prefix caching off.
  options: [{engine.args.enable-prefix-caching: false}]
  source: vllm v1/engine/core.py, the block size of the request hasher

# The same code, where no report shows the fault.
- <<: *prefix_cache
  code: dcp-prefix-cache-risk
  versions: vllm>=0.10.2,<0.11.0rc0
  severity: warning

- code: dcp-triton-mla-drift
  versions: vllm>=0.21,<0.24
  severity: warning
  backends: [vllm]
  platforms: [cuda]
  when:
    parallel.dcp: ">1"
    language.mla: true
    hardware.device.capability: ["<9", ">=12"]
  message: >-
    with dcp, Triton MLA (this chip's backend) is reported to drift into unrelated text or gibberish on long
    prompts in vLLM 0.21 to 0.23
  fix: Check long answers against a run without dcp, or drop dcp.
  options: [{parallel.dcp: 1}]
  source: https://github.com/vllm-project/vllm/issues/41623

- code: dcp-sparse-mla-noise
  versions: vllm>=0.28,<0.30
  severity: warning
  backends: [vllm]
  platforms: [cuda]
  when:
    parallel.dcp: ">1"
    language.sparse_mla: true
    hardware.device.capability: ">=10"
  message: >-
    with dcp, sparse MLA on Blackwell is reported to crash in vLLM 0.28 and to return random tokens in 0.29
  fix: Use vLLM 0.27, or drop dcp.
  options: [{parallel.dcp: 1}]
  source: https://github.com/vllm-project/vllm/issues/54300

- &flashinfer
  code: dcp-flashinfer-output
  versions: vllm>=0.13,<0.20
  severity: warning
  backends: [vllm]
  platforms: [cuda]
  when:
    parallel.dcp: ">1"
    settings.attention-backend: FLASHINFER
  message: with dcp, FlashInfer is reported to give wrong output for models without MLA
  fix: Use FlashAttention with piecewise graphs, or a later release.
  options: [{engine.args.attention-backend: FLASH_ATTN, engine.cudagraph_mode: PIECEWISE}]
  source: https://github.com/vllm-project/vllm/issues/36503

# Data-centre Blackwell takes FlashInfer without being asked.
- <<: *flashinfer
  code: dcp-flashinfer-default
  when:
    parallel.dcp: ">1"
    language.mla: false
    hardware.device.capability: [10.0, 10.3]
    settings.attention-backend: false

- code: cpu-pp-eager
  versions: vllm>=0.30,<0.33
  severity: warning
  backends: [vllm]
  platforms: [cpu]
  when:
    parallel.pp: ">1"
    settings.enforce-eager: true
    spec.env.VLLM_CPU_KVCACHE_SPACE: true
  message: >-
    an eager CPU worker with a fixed KV cache skips its warm-up, and with pp the first request then kills the
    server ("assert self.intermediate_tensors is not None")
  fix: Drop --enforce-eager.
  options: [{engine.args.enforce-eager: null}]
  source: vllm v1/worker/cpu_worker.py, _should_warm_up_model

- code: kimi-linear-mla
  versions: vllm==0.12.0
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when: {language.model_type: kimi_linear}
  message: >-
    vLLM 0.12.0 cannot build Kimi-Linear's attention ("missing 1 required positional argument:
    'indexer_rotary_emb'")
  fix: Use vLLM 0.11.2, or 0.13.0 and later.
  options: [{versions.vllm: 0.13.0}]
  source: https://github.com/vllm-project/recipes/blob/main/moonshotai/Kimi-Linear.md

- code: soft-cap-needs-flashinfer
  versions: vllm>=0.5.1,<0.5.4
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    language.config.attn_logit_softcapping: true
    spec.env.VLLM_ATTENTION_BACKEND: {not: FLASHINFER}
  message: in this release only FlashInfer can cap attention logits, as Gemma 2 needs
  fix: Install FlashInfer and choose it, or use vLLM 0.5.4 or later.
  options: [{env.VLLM_ATTENTION_BACKEND: FLASHINFER}]
  source: https://github.com/vllm-project/vllm/issues/7060

- code: soft-cap-before-ampere
  versions: vllm>=0.5.4,<0.6.5
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    language.config.attn_logit_softcapping: true
    hardware.device.capability: "<8"
    spec.env.VLLM_ATTENTION_BACKEND: {not: FLASHINFER}
  message: this chip falls back to XFormers, which refuses Gemma 2's capped attention logits before vLLM 0.6.5
  fix: Use an Ampere card or a later one.
  source: https://github.com/vllm-project/vllm/issues/9922

- code: lora-before-ampere
  versions: vllm<0.5.4
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when: {settings.enable-lora: true, hardware.device.capability: "<8"}
  message: before vLLM 0.5.4 the LoRA kernels need compute capability 8.0
  fix: Merge the adapter into the model, or use a later release.
  options: [{engine.args.enable-lora: null}]
  source: https://github.com/vllm-project/vllm/issues/3826

- code: sparse-mla-forced-backend
  versions: vllm==0.12.0
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    language.sparse_mla: true
    hardware.device.capability: 10.0
    spec.env.VLLM_ATTENTION_BACKEND: false
  message: on this chip vLLM 0.12.0 forces CUTLASS_MLA, and then refuses it because it has no sparse attention
  fix: Upgrade to vLLM 0.13.0 or later, or name the sparse backend.
  options: [{env.VLLM_ATTENTION_BACKEND: FLASHMLA_SPARSE}]
  source: https://github.com/vllm-project/vllm/pull/30195

- code: early-v1-before-ampere
  versions: vllm>=0.7,<0.8
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when: {spec.env.VLLM_USE_V1: "1", hardware.device.capability: "<8"}
  message: this release's V1 engine has only FlashAttention, which needs compute capability 8.0
  fix: Unset VLLM_USE_V1.
  options: [{env.VLLM_USE_V1: null}]
  source: https://github.com/vllm-project/vllm/issues/13398

- code: sinks-with-fp8-cache
  versions: vllm>=0.10.1,<0.10.2
  severity: error
  backends: [vllm]
  platforms: [cuda]
  when:
    language.model_type: gpt_oss
    hardware.device.capability: 9.0
    settings.kv-cache-dtype: [fp8, fp8_e4m3]
    spec.env.VLLM_ATTENTION_BACKEND: false
  message: this release's FlashAttention cannot join attention sinks with an fp8 KV cache, and dies at a request
  fix: Keep the cache in the model's dtype.
  options: [{engine.args.kv-cache-dtype: null}]
  source: https://github.com/vllm-project/vllm/issues/23832

- code: hybrid-kv-scales
  versions: vllm>=0.11,<0.19
  severity: warning
  backends: [vllm]
  platforms: [cuda]
  when: {language.hybrid: true, settings.calculate-kv-scales: true, settings.kv-cache-dtype: {matches: ^fp8}}
  message: >-
    a hybrid model's cache scales are measured with its state not yet set, which is reported to corrupt
    the output; from 0.19 vLLM ignores the flag for such models
  fix: Drop --calculate-kv-scales.
  options: [{engine.args.calculate-kv-scales: null}]
  source: https://github.com/vllm-project/vllm/issues/37554
