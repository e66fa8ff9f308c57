topic: "vLLM: features that exclude each other"
kind: mirror
backends: [vllm]
rules:

- code: flag-conflict
  source: vllm config.py, config/vllm.py, engine/arg_utils.py
  explanation: |-
    The release refuses this flag together with another feature, or for this kind of model.

    Most are limits of the V0 engine, such as LoRA with chunked prefill, or multi-step with a draft.
  message: this release refuses --{flag} with {reason}
  fix: Drop the flag.
  checks:
    - name: chunked-prefix-cache
      versions: vllm<0.6
      flag: enable-chunked-prefill
      when: {args.enable-prefix-caching: true}
      reason: prefix caching
    - name: draft-pp
      versions: vllm>=0.6.4,<0.10
      flag: speculative-model
      when: &pp_on_v0 {parallel.pp: ">1", platform.name: cuda, asks_for_v0: true}
      reason: pp
      options: [{engine.args.speculative-model: null, engine.args.num-speculative-tokens: null}]
    - name: speculation-pp
      versions: vllm>=0.6.4,<0.10
      flag: speculative-config
      when: *pp_on_v0
      reason: pp on V0
    - name: mtp-pp
      versions: vllm==0.7.3
      flag: num-speculative-tokens
      when: {<<: *pp_on_v0, args.speculative-model: false}
      reason: pp
    - name: routed-experts-pp
      versions: vllm>=0.22
      flag: enable-return-routed-experts
      when: {platform.name: cuda, parallel.pp: ">1"}
      reason: pp
    - name: routed-experts-connector
      versions: vllm>=0.22,<0.31
      flag: enable-return-routed-experts
      when: {platform.name: cuda, args.kv-transfer-config: {json: true}}
      reason: a KV connector
    - name: shared-media-tensors
      versions: vllm>=0.19
      flag: mm-tensor-ipc
      when:
        args.mm-tensor-ipc: torch_shm
        language.vision: true
        args.language-model-only: false
        parallel.world: ">1"
      reason: several ranks
    - name: routed-experts-dcp
      versions: vllm>=0.28
      flag: enable-return-routed-experts
      when: {platform.name: cuda, parallel.dcp: ">1"}
      reason: dcp
    - name: eplb-nccl
      versions: vllm>=0.24
      flag: eplb-config
      when:
        platform.name: cuda
        args.enable-eplb: true
        args.eplb-config.communicator: [torch_nccl, pynccl]
        args.eplb-config.use_async: [null, {is: true}]
      reason: an NCCL communicator, unless use_async is false
    - name: encoder-xformers
      versions: vllm>=0.12,<0.35
      flag: mm-encoder-attn-backend
      when:
        args.mm-encoder-attn-backend: {matches: ^xformers$}
        language.vision: true
        args.language-model-only: false
      reason: XFORMERS
    - name: elastic-without-eplb
      versions: vllm>=0.17
      flag: enable-elastic-ep
      when: {platform.name: cuda, args.enable-eplb: false}
      reason: the load balancer off
    - name: elastic-pp
      versions: vllm>=0.17
      flag: enable-elastic-ep
      when: {platform.name: cuda, parallel.pp: ">1"}
      reason: pp
    - name: prefix-cache-fp8
      versions: vllm<0.5.5
      flag: enable-prefix-caching
      when: {kv_cache_dtype: fp8}
      reason: an fp8 KV cache
    - name: chunked-draft
      versions: vllm<0.6.4
      flag: enable-chunked-prefill
      when: {args.speculative-model: true}
      reason: a draft model
    - name: draft-tp
      versions: vllm>=0.5.1,<0.6.4
      flag: speculative-draft-tensor-parallel-size
      when: {args.speculative-model: true, args.speculative-draft-tensor-parallel-size: ">1"}
      reason: any value but 1
    - name: chunked-lora
      versions: vllm>=0.5.1,<0.6.5
      flag: enable-chunked-prefill
      when: {args.enable-lora: true}
      reason: LoRA
    - name: tokens-without-draft
      versions: vllm>=0.5.1,<0.7.3
      flag: num-speculative-tokens
      when: {args.speculative-model: false}
      reason: no draft
    - name: multi-step-speculation
      versions: vllm>=0.5.5,<0.10.1
      flag: num-scheduler-steps
      when:
        args.num-scheduler-steps: ">1"
        any: [{args.speculative-model: true}, {speculation.method: true}]
      reason: speculative decoding
    - name: multi-step-chunked
      versions: vllm>=0.5.5,<0.6.3
      flag: num-scheduler-steps
      when: {args.num-scheduler-steps: ">1", args.enable-chunked-prefill: {is: true}}
      reason: chunked prefill
    - name: multi-step-chunked-pp
      versions: vllm>=0.6.3,<0.10.1
      flag: num-scheduler-steps
      when: {args.num-scheduler-steps: ">1", args.enable-chunked-prefill: {is: true}, parallel.pp: ">1"}
      reason: chunked prefill and pp
    - name: offload-lora
      versions: vllm>=0.7,<0.8.3
      flag: cpu-offload-gb
      when: {args.enable-lora: true}
      reason: LoRA
    - name: state-block-uncached
      versions: vllm>=0.11.1
      flag: mamba-block-size
      when:
        args.mamba-block-size: {known: true, not: "{spec.engine.max_model_len}"}
        args.enable-prefix-caching: {is: false}
      reason: prefix caching off
    - name: fast-prefill-eagle
      versions: vllm>=0.11.1
      flag: kv-sharing-fast-prefill
      when: {speculation.method: [eagle, eagle3]}
      reason: EAGLE
    - name: flag-and-field
      versions: vllm>=0.13
      when: {repeated_flag: true}
      message: this release refuses --{repeated_flag.flag} with its own field, --{repeated_flag.field}
      options: [repeated_flag.dropped]
    - name: offload-hybrid
      versions: vllm>=0.11,<0.18
      flag: cpu-offload-gb
      when: &hybrid {platform.name: cuda, has_state_and_attention: true, model.guessed: false}
      reason: a hybrid model
    - name: turboquant-hybrid
      versions: vllm>=0.20,<0.20.1
      flag: kv-cache-dtype
      when: {<<: *hybrid, kv_cache_dtype: {matches: ^turboquant}}
      reason: TurboQuant for a hybrid model
    - name: prefix-cache-window
      versions: vllm<0.7
      flag: enable-prefix-caching
      when:
        language.model_type: [mistral, phi3]
        language.sliding_window: true
        args.disable-sliding-window: false
        model.guessed: false
      reason: the model's sliding window
    - name: eagle3-model
      versions: vllm>=0.8.5,<0.10.1
      flag: speculative-config
      when:
        speculation.method: eagle3
        reads_only_text: true
        language.model_type: {not: llama}
        model.guessed: false
      reason: EAGLE-3 on {language.model_type}
    - name: processor-arguments
      versions: vllm>=0.9,<0.10.1
      flag: mm-processor-kwargs
      when: {reads_only_text: true, model.guessed: false}
      reason: a text model

- code: async-scheduling
  platforms: [cuda, cpu]
  source: vllm config/vllm.py, __post_init__; engine/arg_utils.py
  explanation: >-
    With --async-scheduling given, vLLM refuses what it cannot schedule that way. Without the flag, it falls
    back by itself.
  flag: async-scheduling
  when: {args.async-scheduling: {is: true}}
  message: this release cannot schedule asynchronously with {reason}
  fix: Drop --async-scheduling.
  exclusive: true
  checks:
    - {name: pp, versions: vllm<0.15, when: {parallel.pp: ">1"}, reason: pp}
    - {name: speculation, versions: vllm<0.11.1, when: {speculation: true}, reason: speculative decoding}
    - name: speculation-method
      versions: vllm<0.33
      when: {speculation.method: [ngram, suffix, medusa]}
      reason: speculative decoding by {speculation.method}
    - {name: draft, versions: vllm<0.16, when: {speculation.method: draft_model}, reason: a draft model}
    - name: unpadded-draft
      versions: vllm<0.33
      when: {speculation.disable_padded_drafter_batch: true}
      reason: disable_padded_drafter_batch
    - name: ray
      versions: vllm>=0.11.1,<0.19
      when: {any: [{args.distributed-executor-backend: ray}, {spec.cluster.ray: true}]}
      reason: the Ray executor

- code: expandable-segments
  met_in: later
  platforms: [cuda]
  source: vllm config/vllm.py, _verify_kv_transfer_compat; device_allocator/cumem.py
  explanation: Expandable segments move memory. Sleep mode refuses them up to 0.20.0, and KV connectors from 0.21.
  when: {spec.env.PYTORCH_CUDA_ALLOC_CONF: {matches: "expandable_segments:True"}}
  message: "{reason} excludes expandable_segments:True in PYTORCH_CUDA_ALLOC_CONF"
  fix: Unset it.
  options: [{env.PYTORCH_CUDA_ALLOC_CONF: null}]
  checks:
    - name: sleep-mode
      versions: vllm>=0.8,<0.20.1
      when: {args.enable-sleep-mode: true}
      reason: sleep mode
    - name: connector
      versions: vllm>=0.21
      when:
        args.kv-transfer-config.kv_connector: true
        args.enable-sleep-mode: false
        args.enable-cumem-allocator: false
      reason: a KV connector

- code: pcp-unsupported
  met_in: cache
  platforms: [cuda]
  versions: vllm>=0.12
  source: vllm v1/worker/gpu/pcp_manager.py, v1/worker/cp_utils.py, platforms/cuda.py
  explanation: |-
    On CUDA the flag exists from 0.12, and works from 0.26 for MLA models only.

    It excludes LoRA, plain FULL graphs, and dcp unless the MLA is sparse. Earlier releases also exclude
    pp, dp, images, speculative decoding and other full graphs.
  when: {parallel.pcp: ">1"}
  message: on CUDA, this release cannot run pcp {parallel.pcp} with {reason}
  fix: Give the devices to tp.
  options:
    - {parallel.pcp: 1, parallel.tp: "{parallel.tp*parallel.pcp}"}
    - {parallel.pcp: 1}
    - {parallel.pcp: 1, parallel.dcp: 1}
  exclusive: true
  checks:
    - {name: too-early, versions: vllm<0.26, reason: any attention backend}
    - {name: without-mla, when: {language: true, uses_mla: false}, reason: a model without MLA}
    - {name: pp, versions: vllm<0.32, when: {parallel.pp: ">1"}, reason: pp}
    - {name: dp, versions: vllm<0.31, when: {parallel.dp: ">1"}, reason: dp}
    - {name: images, versions: vllm<0.35, when: {takes_pictures: true}, reason: images}
    - {name: lora, when: {args.enable-lora: true}, reason: LoRA}
    - {name: speculation, versions: vllm<0.30, when: {speculation.method: true}, reason: speculative decoding}
    - name: speculation-method
      versions: vllm<0.33
      when: {speculation.method: [ngram, ngram_gpu, suffix]}
      reason: speculative decoding by {speculation.method}
    - name: dcp
      versions: vllm>=0.30
      when: {parallel.dcp: ">1", language.sparse_mla: {is: false}}
      reason: dcp, unless the MLA is sparse
    - name: a2a
      versions: vllm>=0.30
      when: {parallel.dcp: ">1", args.dcp-comm-backend: a2a}
      reason: the a2a exchange
    - name: sparse-graphs
      versions: vllm<0.33
      when: {language.sparse_mla: true, parallel.dcp: 1, graph_mode: {not: NONE}}
      message: pcp {parallel.pcp} with sparse MLA cannot use graphs in this release
      fix: Turn graphs off.
      options: [{engine.cudagraph_mode: NONE}]
    - name: full-graphs
      when:
        spec.engine.cudagraph_mode: true
        any: [{graph_mode: FULL}, {graph_mode: [FULL_DECODE_ONLY, FULL_AND_PIECEWISE], uses: vllm<0.30}]
      message: pcp {parallel.pcp} cannot use graph mode {graph_mode}
      fix: Use piecewise graphs.
      options: [{engine.cudagraph_mode: PIECEWISE}]

- code: pp-unsupported
  source: vllm config/model.py, verify_with_parallel_config
  explanation: vLLM's class for the architecture must declare that its layers can be split over pp.
  when: {parallel.pp: ">1", class_lacks.pp: true}
  message: "{language.architecture} has no pipeline parallelism in this release, and pp is {parallel.pp}"
  fix: Give the devices to tp or dp.
  options: [{parallel.pp: 1, parallel.tp: "{parallel.tp*parallel.pp}"}, {parallel.pp: 1}]
