topic: "xDiT: flags"
kind: mirror
backends: [xdit]
rules:

- code: xdit-flag-conflict
  source: xfuser config/args.py, config/config.py
  explanation: xfuser refuses these flags together, or one without the other.
  certain: &released {is_released: true}
  fix: Add it.
  checks:
    - name: dataset-batch
      flag: dataset-path
      when: {is_runner: true, args.batch-size: null}
      message: --dataset_path needs --batch_size
    - name: low-memory-offload
      flag: group-offload-low-cpu-mem
      when: {is_runner: true, args.enable-group-cpu-offload: null}
      message: --group_offload_low_cpu_mem needs --enable_group_cpu_offload
    - name: hybrid-schedule
      flag: use-hybrid-attn-schedule
      when: {is_runner: true, args.hybrid-attn-schedule: null, args.hybrid-attn-low-precision-backend: null}
      message: --use_hybrid_attn_schedule needs --hybrid_attn_low_precision_backend
    - name: hybrid-schedule-backend
      flag: attention-backend
      when: {is_runner: true, args.use-hybrid-attn-schedule: true, args.gemm-quantization: null}
      message: --use_hybrid_attn_schedule excludes --attention_backend
      fix: Keep one.
    - name: int8-with-fp8
      flag: use-fp8-gemms
      when: {is_runner: true, args.use-int8-gemms: true, args.gemm-quantization: null}
      message: --use_int8_gemms excludes --use_fp8_gemms
      fix: Keep one.
    - name: fast-attention
      flag: use-fast-attn
      when: {splits_model: true}
      certain: {}
      message: DiTFastAttn runs only with dp alone
      fix: Leave it out.
    - name: unpaired-negatives
      flag: negative-prompt
      when: {prompt_count: true, negative_prompt_count: {above: 1, not: "{prompt_count}"}}
      certain: {}
      message: "{negative_prompt_count} negative prompts do not pair with {prompt_count} prompts"
      fix: Give one, or one for each prompt; quote each.

- code: xdit-kernel
  source: xfuser core/distributed/runtime_state.py, attention_backend.py
  explanation: |-
    Ring attention needs a kernel that returns the log-sum-exp, and FP4 needs Blackwell.

    xfuser's default kernels that return it take 16 bits, and on NVIDIA need Ampere or later.
  checks:
    - name: named-without-ring
      flag: attention-backend
      when:
        parallel.ring: ">1"
        args.attention-backend: {matches: ^(sdpa|sdpa_math|flash_4|flash_4_fp4|flex_block_attn|flex_block_sparge)$}
      message: the attention backend {args.attention-backend} cannot run ring attention
      fix: Use another, or Ulysses.
    - name: default-without-ring
      when:
        parallel.ring: ">1"
        args.attention-backend: false
        is_ours: true
        any: [{spec.engine.dtype: float32}, {hardware.device.capability: "<8"}]
      message: xfuser's ring attention needs 16 bits, and on NVIDIA a card from Ampere on
      fix: Use Ulysses.
      options: [handed_over.ring]
    - name: fp4
      flag: use-fp4-gemms
      when: {args.gemm-quantization: null, hardware.device.capability: "<10"}
      certain: {hardware.part_assumed: false}
      message: FP4 needs compute capability 10, and {hardware.device.name} has {hardware.device.capability}
      fix: Use --use_fp8_gemms.

- code: xdit-runner-sharding
  versions: xfuser>=0.5.dev0
  source: xfuser model_executor/models/runner_models/loading/contracts.py
  explanation: |-
    --fully_shard_degree reuses the ranks of the other axes, so it must divide them.

    Sharded weights cannot be offloaded by layer or by group.
  when: {is_runner: true, args.fully-shard-degree: {above: 1}}
  exclusive: true
  checks:
    - name: ranks
      when: {args.fully-shard-degree: {not: {divides: "{parallel.world}"}}}
      message: >-
        --fully_shard_degree {args.fully-shard-degree} adds no ranks, and does not divide {parallel.product}
      fix: Shard over ranks that another axis starts.
      options: [shard_options]
    - name: offload
      flag: fully-shard-degree
      when: {any: [{spec.engine.offload: sequential}, {args.enable-group-cpu-offload: true}]}
      certain: {uses: xfuser>=0.6}
      message: sharded weights cannot be offloaded by layer or by group
      fix: Use one or the other.

- code: xdit-runner-cache
  versions: xfuser>=0.6
  source: xfuser model_executor/models/runner_models/base_model.py
  explanation: |-
    A step cache skips blocks by a vote of all ranks, which PipeFusion's stages cannot take part in.

    dbcache cannot run with dp for the same reason.
  when: {is_runner: true, any: [{args.cache-method: true}, {args.use-fbcache: true}, {args.use-teacache: true}]}
  certain: *released
  message: the runner refuses a step cache with {reason}
  fix: Leave the cache out, or use Ulysses.
  options: [{drop: [cache-method, use-fbcache, use-teacache]}]
  exclusive: true
  checks:
    - {name: dp, when: {args.cache-method: dbcache, parallel.dp: ">1"}, reason: dp}
    - {name: pipefusion, when: {parallel.pipefusion: ">1"}, reason: PipeFusion}
