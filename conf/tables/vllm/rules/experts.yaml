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

- code: ep-dense
  platforms: []
  source: vllm config/model.py, _verify_with_expert_parallelism
  explanation: Expert parallelism needs a model with experts. They need not divide evenly among the ranks.
  when: {parallel.ep: true, is_dense: true}
  message: expert parallelism is on, and {reason} has no experts
  fix: Turn it off.
  options:
    - {parallel.ep: false}
    - {parallel.ep: false, drop: &eplb [enable-eplb, eplb-config, num-redundant-experts]}
  checks:
    - {name: named-model, when: {language.architecture: true}, reason: "{language.architecture}"}
    - {name: unnamed-model, when: {language.architecture: false}, reason: the model}

- code: eplb-layout
  platforms: []
  versions: vllm>=0.10
  source: vllm config/parallel.py
  explanation: |-
    The load balancer moves whole experts between ranks.

    So it needs ep and several ranks, and the experts with their redundant copies must divide evenly among
    those. From 0.34, vLLM picks the number of copies unless it is given.
  options: [{drop: *eplb}]
  exclusive: true
  checks:
    - name: copies-without-balancer
      when: {args.enable-eplb: false, redundant_experts.asked: true}
      message: "{redundant_experts.asked} redundant experts are asked for without the load balancer"
      fix: Drop them, or turn it on.
    - name: without-ep
      when: {args.enable-eplb: true, parallel.ep: false}
      message: the expert load balancer needs expert parallelism
      fix: Turn that on.
      options: [{parallel.ep: true}, {drop: *eplb}]
    - name: one-rank
      when: {args.enable-eplb: true, expert_ranks: 1}
      message: the expert load balancer needs more than one rank
      fix: Turn it off.
    - name: uneven
      when:
        args.enable-eplb: true
        redundant_experts.asked: {not: "{redundant_experts.even}"}
        any: [{uses: vllm<0.34}, {settings.num-redundant-experts: ">=0"}]
      message: >-
        {language.experts.count} experts and {redundant_experts.asked} redundant ones do not divide among
        {expert_ranks} ranks
      fix: Add redundant experts.
      options: [{engine.args.eplb-config.num_redundant_experts: "{redundant_experts.even}"}, {drop: *eplb}]

- code: eplb-unsupported
  met_in: cache
  platforms: []
  source: vllm v1/worker/gpu_model_runner.py, eplb_step
  explanation: |-
    The load balancer drives an interface, MixtureOfExperts, that only some of vLLM's model classes have.

    Without it the workers assert after loading, or, with the newer model runner, nothing is balanced.
  when: {args.enable-eplb: true, language.experts: true, class_lacks.eplb: true}
  message: "{language.architecture} lacks the interface for expert load balancing (EPLB) in this release"
  fix: Turn it off.
  options: [{drop: *eplb}]

- code: awq-with-ep
  met_in: later
  versions: vllm>=0.8,<0.8.5
  source: https://github.com/vllm-project/vllm/issues/15760
  explanation: AWQ's Marlin kernel, which serves ranks with at most 32 experts, has no ep before 0.8.5.
  when:
    parallel.ep: true
    expert_ranks: ">1"
    capability: ">=8"
    spec.engine.quantization: [null, awq_marlin]
    language.quantization.method: awq
    language.experts.count: {not: [null, {above: "{32*expert_ranks}"}]}
  message: this release's AWQ experts have no ep
  fix: Drop ep, or upgrade.
  options: [{parallel.ep: false}]

- code: mega-moe
  versions: vllm>=0.26
  source: vllm models/deepseek_v4/nvidia/model.py
  explanation: DeepSeek-V4's MegaMoE backend needs ep, with the same number of experts on each rank.
  flag: moe-backend
  when:
    settings.moe-backend: deep_gemm_mega_moe
    language.model_type: deepseek_v4
    language.experts: true
    args.enable-eplb: false
  message: the MegaMoE backend {reason}
  fix: Let vLLM choose the backend.
  exclusive: true
  checks:
    - {name: without-ep, when: {parallel.ep: false}, reason: needs expert parallelism}
    - name: uneven
      when: {expert_ranks: {not: {divides: "{language.experts.count}"}}}
      reason: cannot share {language.experts.count} experts equally among {expert_ranks} ranks
