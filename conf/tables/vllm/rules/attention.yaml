topic: "vLLM: attention backends"
kind: mirror
backends: [vllm]
platforms: [cuda]
rules:

- code: attention-backend
  versions: vllm>=0.11.1
  source: vllm platforms/cuda.py, get_attn_backend_cls; v1/attention/backends/
  explanation: |-
    A backend that is asked for by name must suit the chip and the model: vLLM does not fall back.

    Sparse MLA has backends only from Hopper on, and for RTX Blackwell and GB10 only from 0.24.
  message: "the attention backend {attention_backend} cannot be used: {reason}"
  fix: Let vLLM choose.
  options: [{engine.args.attention-backend: null}, {env.VLLM_ATTENTION_BACKEND: null}]
  exclusive: true
  checks:
    - name: chip
      when:
        any:
          - {attention_backend: FLASH_ATTN, capability: "<8"}
          - {attention_backend: FLASHINFER, capability: "<7.5"}
          - {attention_backend: FLASH_ATTN_MLA, capability: ["<9", ">=10"]}
          - {attention_backend: [FLASHMLA, FLASHMLA_SPARSE], capability: ["<9", ">=11"]}
          - {attention_backend: [CUTLASS_MLA, FLASHINFER_MLA], capability: ["<10", ">=11"]}
      reason: it has no kernels for {hardware.device.name} (compute capability {capability})
    - name: xformers
      versions: vllm>=0.12
      when: {attention_backend: XFORMERS}
      reason: it was removed in 0.12
    - name: sinks
      when:
        language.model_type: gpt_oss
        any:
          - {attention_backend: FLASHINFER, capability: ["<9", ">=12"], uses: vllm<0.28}
          - {attention_backend: FLASH_ATTN, capability: "<9"}
      reason: it lacks the model's attention sinks on {hardware.device.name}
    - name: needs-mla
      when: {attention_backend: [FLASH_ATTN, FLASHINFER, TRITON_ATTN, FLEX_ATTENTION], uses_mla: true}
      reason: the model needs an MLA backend
    - name: without-mla
      when: {attention_backend: {matches: MLA}, language.heads: true, uses_mla: false}
      reason: the model has no MLA
    - name: head-size
      when:
        any:
          - {attention_backend: FLASHINFER, head_size: {not: [null, 64, 128, 256, 512]}}
          - {attention_backend: FLASHINFER, head_size: 512, uses: vllm<0.22}
          - {attention_backend: FLASH_ATTN, head_size: ">256", uses: vllm<0.20}
      reason: it has no kernels for heads of size {head_size}
    - name: sparse-mla
      when:
        language.sparse_mla: true
        uses_mla: true
        any: [{capability: "<9"}, {capability: ">=12", uses: vllm<0.24}]
      message: sparse MLA has no attention backend for {hardware.device.name} in this release
      fix: Use Hopper or a data-centre Blackwell.
      options: []

- code: dcp-attention
  met_in: cache
  source: vllm v1/worker/cp_utils.py; can_return_lse_for_decode in v1/attention/backends/
  explanation: |-
    dcp merges the ranks' results by their log-sum-exp, which the attention backend must return.

    Only MLA backends do before 0.11.1, and never Triton or Flex attention. For sparse MLA, Blackwell's does
    from 0.25 and Hopper's from 0.29.
  when: {parallel.dcp: ">1"}
  message: dcp {parallel.dcp} needs attention's log-sum-exp, which {reason} lacks in this release
  fix: Drop dcp, or use another backend or a later release.
  options: [{parallel.dcp: 1}]
  exclusive: true
  checks:
    - name: named-backend
      when:
        any:
          - {attention_backend: [TRITON_ATTN, FLEX_ATTENTION, XFORMERS, TREE_ATTN]}
          - {attention_backend: FLASHINFER_MLA, uses: vllm<0.25}
      reason: the backend {attention_backend}
    - name: without-mla
      versions: vllm<0.11.1
      when: {language: true, uses_mla: false}
      reason: every backend for models without MLA
    - name: sparse-mla
      when: {language.sparse_mla: true, any: [{uses: vllm<0.25}, {capability: "<10", uses: vllm<0.29}]}
      reason: every sparse-MLA backend for {hardware.device.name}

- code: volta-prefill
  met_in: later
  versions: vllm<0.8
  source: https://github.com/vllm-project/vllm/issues/8024
  explanation: |-
    Before 0.8, the Triton kernel of chunked prefill and prefix caching aborts on a V100.

    The server starts, and dies at a request. A context above 32,768 tokens turns chunked prefill on.
  when: {capability: 7, chosen_dtype: {not: float32}, reads_cached_prefix: true}
  message: 'chunked prefill and prefix caching abort on this chip: "mma -> mma layout conversion"'
  fix: Turn both off.
  options:
    - {engine.args.enable-chunked-prefill: null, engine.args.enable-prefix-caching: null}
    - {engine.args.enable-prefix-caching: null, engine.max_model_len: 32768}

- code: batch-invariance
  met_in: cache
  versions: vllm>=0.12
  source: vllm model_executor/layers/batch_invariant.py, v1/attention/selector.py
  explanation: |-
    VLLM_BATCH_INVARIANT needs attention that supports it.

    Before 0.20 that backend must be named. From 0.20, linear attention and state-space layers are refused.
  when: {spec.env.VLLM_BATCH_INVARIANT: "1", attention_backend_unread: false}
  message: in this release VLLM_BATCH_INVARIANT needs the attention backend to be named
  fix: Name one that supports it.
  checks:
    - name: named-by-variable
      versions: vllm<0.13
      when: &unnamed {attention_backend: false, language.mla: {is: false}}
      options: [{env.VLLM_ATTENTION_BACKEND: FLASH_ATTN}]
    - name: named-by-flag
      versions: vllm>=0.13,<0.20
      when: *unnamed
      options: [{engine.args.attention-backend: FLASH_ATTN}]
    - name: state-layers
      versions: vllm>=0.20
      when: {has_state_and_attention: true}
      message: the state layers of {language.model_type} have no batch-invariant mode
      fix: Unset it.
      options: [{env.VLLM_BATCH_INVARIANT: null}]
