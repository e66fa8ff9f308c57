topic: "vLLM: experts"
kind: mirror
backends: [vllm]
platforms: [cuda]
rules:

- code: all2all-backend
  source: vllm config/vllm.py, __post_init__
  explanation: |-
    Dual-batch overlap needs an exchange that can run beside compute, such as DeepEP's.

    From 0.35 it also runs on plain tp, and excludes LoRA, pp, pcp, hybrid models and PIECEWISE graphs.
    DeepEP's low-latency kernels are made for Hopper and later.
  message: dual-batch overlap cannot run with {reason}
  fix: Turn it off.
  exclusive: true
  checks:
    - &overlap_exchange
      name: overlap-default-exchange
      flag: enable-dbo
      when:
        all2all_backend: false
        not: &plain_tp {parallel.tp: ">1", parallel.dp: 1, parallel.ep: false, uses: vllm>=0.35}
      message: dual-batch overlap cannot use the all2all backend that is the default
      fix: Turn it off, or use one of DeepEP's.
    - <<: *overlap_exchange
      name: overlap-named-exchange
      when:
        all2all_backend: {not: [deepep_low_latency, deepep_high_throughput, nixl_ep, mooncake_ep]}
        not: *plain_tp
      message: dual-batch overlap cannot use the all2all backend {all2all_backend}
    - {name: overlap-lora, versions: vllm>=0.35, flag: enable-dbo, when: {args.enable-lora: true}, reason: LoRA}
    - {name: overlap-pp, versions: vllm>=0.35, flag: enable-dbo, when: {parallel.pp: ">1"}, reason: pp}
    - {name: overlap-pcp, versions: vllm>=0.35, flag: enable-dbo, when: {parallel.pcp: ">1"}, reason: pcp}
    - name: overlap-hybrid
      versions: vllm>=0.35
      flag: enable-dbo
      when: {language.hybrid: true}
      reason: a hybrid model
    - name: overlap-piecewise
      versions: vllm>=0.35
      flag: enable-dbo
      when: {graph_mode: PIECEWISE}
      reason: PIECEWISE graphs
    - name: low-latency-chip
      exclusive: false
      severity: warning
      when: {all2all_backend: deepep_low_latency, parallel.ep: true, parallel.dp: ">1", capability: "<9"}
      message: >-
        deepep_low_latency is made for compute capability 9.0, and {hardware.device.name} has {capability}
      fix: Use the default backend.
      options: [{engine.args.all2all-backend: null}, {env.VLLM_ALL2ALL_BACKEND: null}]

- code: moe-backend
  versions: vllm>=0.17
  source: vllm model_executor/layers/fused_moe/oracle/
  explanation: |-
    --moe-backend must have kernels for the chip and for the format of the experts. vLLM does not fall back.

    It is a warning where the config names no quantisation, since a file beside it may.
  flag: moe-backend
  when:
    language.experts: true
    args.enable-lora: false  # LoRA picks its own
    expert_format: [unquantised, fp8, modelopt_fp4, mxfp4]  # the other formats' loaders ignore the flag
  message: the MoE backend {settings.moe-backend} cannot run {expert_format} experts
  fix: Let vLLM choose.
  exclusive: true
  checks:
    - name: chip
      when:
        any:
          - {settings.moe-backend: flashinfer_trtllm, capability: ["<10", ">=11"]}
          - {settings.moe-backend: flashinfer_cutedsl, capability: ["<9", ">=11"]}
          - {settings.moe-backend: [flashinfer_cutlass, deep_gemm], capability: "<9"}
          - {settings.moe-backend: [flashinfer_b12x, b12x], capability: ["<12", ">=13"]}
          - {settings.moe-backend: aiter, capability: true}
      message: the MoE backend {settings.moe-backend} has no kernels for {hardware.device.name}
    - name: unquantised
      severity: warning
      when:
        expert_format: unquantised
        any: [{settings.moe-backend: [deep_gemm, cutlass]}, {settings.moe-backend: marlin, uses: vllm<0.33}]
    - name: fp8
      versions: vllm<0.31
      when: {expert_format: fp8, settings.moe-backend: [flashinfer_cutedsl, flashinfer_b12x]}
    - name: nvfp4
      when: {expert_format: modelopt_fp4, settings.moe-backend: [triton, deep_gemm]}
