topic: "vLLM: the KV cache"
kind: mirror
backends: [vllm]
rules:

- code: kv-connector
  met_in: later
  source: vllm config/kv_transfer.py
  explanation: "A KV connector needs its role: kv_producer, kv_consumer or kv_both."
  when:
    args.kv-transfer-config.kv_connector: true
    args.kv-transfer-config.kv_role: {not: [kv_producer, kv_consumer, kv_both, {matches: <unknown>}]}
  message: the KV connector {args.kv-transfer-config.kv_connector} has no valid kv_role
  fix: Give it one of kv_producer, kv_consumer, kv_both.
  options: [{engine.args.kv-transfer-config.kv_role: kv_both}]

- code: hybrid-cache
  met_in: cache
  platforms: [cuda]
  versions: vllm>=0.11
  source: vllm config/vllm.py, __post_init__; v1/core/kv_cache_utils.py
  explanation: |-
    A model with both attention and state layers needs the hybrid KV cache manager, or stops after loading.

    Before 0.22 any KV connector turns the manager off by default; later, only one that cannot use it.
    Before 0.20, KV events do too.
  when: {has_state_and_attention: true}
  message: --{flag} turns off the hybrid KV cache manager, which {language.model_type} needs
  fix: Drop the flag. From 0.22, NixlConnector keeps the manager on.
  exclusive: true
  checks:
    - name: turned-off
      flag: disable-hybrid-kv-cache-manager
      when: {args.disable-hybrid-kv-cache-manager: {is: true}}
    - name: lmcache
      flag: kv-transfer-config
      when:
        args.kv-transfer-config.kv_connector: LMCacheConnectorV1
        args.kv-transfer-config.kv_connector_module_path: null
    - name: any-connector
      versions: vllm<0.22
      flag: kv-transfer-config
      when: {args.kv-transfer-config: {json: true}, args.disable-hybrid-kv-cache-manager: null}
    - name: events
      versions: vllm<0.20
      flag: kv-events-config
      when: {args.kv-events-config: {json: true}}

- code: hybrid-prefix-cache
  met_in: cache
  platforms: [cuda]
  versions: vllm>=0.17,<0.33
  source: vllm model_executor/models/config.py, MambaModelConfig
  explanation: The prefix cache of a linear-attention model needs chunked prefill. By 0.30 it is on by default.
  when:
    language.model_type: [qwen3_next, qwen3_5, qwen3_5_moe]
    args.enable-chunked-prefill: {is: false}
    any:
      - args.enable-prefix-caching: true
      # On by default, unless the model pools.
      - uses: vllm>=0.30
        args.enable-prefix-caching: null
        args.runner: null
        args.convert: null
        language.architecture: {matches: (LM|Generation)$}
  message: prefix caching for {language.model_type} needs chunked prefill, which is turned off
  fix: Turn that on, or prefix caching off.
  options: [{engine.args.enable-chunked-prefill: null}]

- code: kv-cache-dtype
  met_in: cache
  platforms: [cuda]
  source: vllm v1/attention/backends/
  explanation: The attention backend must be able to read the KV cache's format, on this chip and for this model.
  message: "the KV cache cannot be {kv_cache_dtype}: {reason}"
  fix: Keep it in the model's dtype.
  options: [{engine.args.kv-cache-dtype: null}]
  exclusive: true
  checks:
    # Other checkpoint formats may ask for fp8 by themselves, and FlashInfer can have another layout.
    - name: deepseek-v4-needs-fp8
      versions: vllm>=0.20,<0.30
      when:
        language.model_type: deepseek_v4
        language.quantization.method: fp8
        kv_cache_dtype: {not: &fp8 {matches: ^fp8}}
        attention_backend: {not: {matches: FLASHINFER}}
      message: DeepSeek-V4's attention reads only an fp8 KV cache, not {kv_cache_dtype}
      fix: Ask for it.
      options: [{engine.args.kv-cache-dtype: fp8}]
    - name: fp8-mla
      versions: vllm>=0.8,<0.10.2
      when: {kv_cache_dtype: *fp8, uses_mla: true}
      reason: no MLA backend of this release reads it
    - name: fp8-triton-mla
      versions: vllm>=0.10.2,<0.18
      when: {kv_cache_dtype: *fp8, uses_mla: true, capability: "<9"}
      reason: this chip's MLA backend, Triton, cannot read it
    - name: fp8-flash-mla
      versions: vllm>=0.10.2
      when: {kv_cache_dtype: *fp8, attention_backend: FLASH_ATTN_MLA}
      reason: FLASH_ATTN_MLA cannot read it
    - name: fp8-flash
      versions: vllm>=0.11
      when: {kv_cache_dtype: *fp8, attention_backend: FLASH_ATTN, capability: "<9"}
      reason: FLASH_ATTN reads it only from Hopper on
    - name: e4m3-triton
      versions: vllm>=0.11
      when: {kv_cache_dtype: &e4m3 [fp8, fp8_e4m3], attention_backend: TRITON_ATTN, capability: "<8.9"}
      reason: TRITON_ATTN reads it only from compute capability 8.9 on
    - name: e4m3-ampere
      versions: vllm>=0.11,<0.11.1rc0
      when: {kv_cache_dtype: *e4m3, attention_backend: false, uses_mla: false, capability: ">=8,<8.9"}
      reason: this release picks Triton for it, which reads it only from compute capability 8.9 on
    - name: e5m2-fp8-checkpoint
      versions: vllm>=0.5.3
      when: {kv_cache_dtype: fp8_e5m2, language.quantization.method: fp8}
      reason: an fp8 checkpoint's cache scales are for e4m3
    - name: mla-format
      versions: vllm>=0.11.1
      when: {kv_cache_dtype: {matches: _ds_mla$}, language.mla: {is: false}}
      reason: it is only for MLA models
    - name: e4m3-volta
      versions: vllm>=0.11.1
      when: {kv_cache_dtype: *e4m3, attention_backend: false, uses_mla: false, capability: "<7.5"}
      reason: this chip's backend, Triton, reads it only from compute capability 8.9 on
    - name: gaudi
      versions: vllm>=0.10
      when: {kv_cache_dtype: fp8_inc}
      reason: it is only for Intel Gaudi
    - name: bfloat16-without-mla
      versions: vllm>=0.11.1,<0.15
      when: {kv_cache_dtype: bfloat16, language.mla: {is: false}}
      reason: this release takes that name only for MLA models
    - name: e4m3-sparse-mla
      versions: vllm>=0.20,<0.24
      when:
        kv_cache_dtype: fp8_e4m3
        uses_mla: true
        capability: 9
        language.model_type: [deepseek_v32, glm_moe_dsa]
      reason: Hopper's backend for sparse MLA knows that format only as fp8
    - name: nvfp4-chip
      versions: vllm>=0.24,<0.32
      when: {kv_cache_dtype: nvfp4, capability: ["<10", ">=11"]}
      reason: this release reads it only on data-centre Blackwell
    - name: turboquant-hybrid
      versions: vllm>=0.25,<0.27
      when:
        kv_cache_dtype: {matches: ^turboquant}
        language.hybrid: true
        spec.env.VLLM_USE_V2_MODEL_RUNNER: null
      reason: this release hands its backend the format auto ("Unknown TurboQuant cache dtype")
    - name: nvfp4-mla
      versions: vllm>=0.21
      when: {kv_cache_dtype: nvfp4, uses_mla: true}
      reason: no MLA backend reads it
    - name: other-16-bit-format
      versions: vllm>=0.33
      when: {kv_cache_dtype: [float16, bfloat16], compute_dtype: {not: [null, "{kv_cache_dtype}"]}}
      reason: the dtype is {compute_dtype}

- code: fp8-cache-prefill
  met_in: later
  platforms: [cuda]
  versions: vllm>=0.5.5,<0.8
  source: https://github.com/vllm-project/vllm/issues/7714
  explanation: |-
    Before 0.8, chunked prefill and prefix caching read an e4m3 cache only from compute capability 8.9.

    The server starts, and dies at a request. A context above 32,768 tokens turns chunked prefill on.
  when:
    kv_cache_dtype: *e4m3
    attention_backend: {not: FLASHINFER}
    capability: "<8.9"
    reads_cached_prefix: true
  message: chunked prefill and prefix caching cannot read an fp8 cache on {hardware.device.name}
  fix: Keep the cache in the model's dtype, or use FlashInfer.
  options: [{engine.args.kv-cache-dtype: null}]

- code: dcp-kv-cache
  met_in: cache
  platforms: [cuda]
  source: vllm v1/kv_cache_interface.py, v1/core/kv_cache_utils.py, model_executor/layers/attention/
  explanation: |-
    dcp cannot split every kind of KV cache.

    It lacks MLA in fp8 before 0.25, models with linear attention or Mamba before 0.26, and sliding windows
    before 0.35. Its interleave size must divide the block size.
  when: {parallel.dcp: ">1", language: true}
  message: dcp {parallel.dcp} cannot split {reason}
  fix: Drop dcp.
  options: [{parallel.dcp: 1}]
  checks:
    - name: fp8-mla
      versions: vllm<0.25
      when: {uses_mla: true, kv_cache_dtype: *fp8}
      reason: an MLA cache in {kv_cache_dtype} before vLLM 0.25
      fix: Keep the cache in 16 bits, or drop dcp.
      options: [{engine.args.kv-cache-dtype: null}, {parallel.dcp: 1}]
    - name: hybrid
      versions: vllm<0.26
      when: {language.hybrid: true}
      certain: {any: [{uses: vllm>=0.20}, {args.enable-prefix-caching: {is: true}}]}
      reason: a hybrid model's cache before vLLM 0.26
    - name: sliding-window
      versions: vllm<0.35
      when:
        language.sliding_window: {below: "{language.context}"}
        language.mla: false
        args.disable-sliding-window: false
        args.disable-hybrid-kv-cache-manager: false
      reason: a cache with a sliding window ({language.sliding_window})
    - name: interleave
      when:
        args.block-size: ">0"
        args.cp-kv-cache-interleave-size: {above: 1, not: {divides: "{args.block-size}"}}
        language.hybrid: false  # these two resize the blocks
        language.mla: false
      message: >-
        the interleave size {args.cp-kv-cache-interleave-size} does not divide the block size {args.block-size}
      fix: Use one that does.
      options: [{engine.args.cp-kv-cache-interleave-size: null}]
