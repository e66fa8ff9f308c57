topic: known defects
kind: defect
rules:

- code: ascend-image-load-crash
  versions: vllm_ascend>=0.11.0rc0,<0.11.0rc3
  severity: warning
  backends: [vllm]
  when: {language.architecture: {matches: "VL|Omni"}}
  message: >-
    under concurrent image requests the image embeddings can be one row off, which kills the server with
    "aclnnIndexPutImpl failed" and a trace that points elsewhere
  fix: Use vllm-ascend 0.11.0rc3 or later. To test for it, run workload=bench bench.images=1.
  options: [{versions.vllm_ascend: 0.11.0}]
  source: https://github.com/vllm-project/vllm-ascend/issues/4430

- code: ascend-v0-engine
  versions: vllm_ascend>=0.10.0rc1,<0.12.0rc1
  severity: error
  when: {spec.env.VLLM_USE_V1: "0"}
  message: vllm-ascend has no V0 engine from 0.10
  fix: Leave VLLM_USE_V1 out.
  options: [{env.VLLM_USE_V1: null}]
  source: &platform vllm_ascend/platform.py

- code: ascend-pcp-with-dp
  versions: vllm_ascend>=0.22.1rc1,<0.25.0rc1
  severity: error
  when: {parallel.pcp: ">1", parallel.dp: ">1"}
  message: vllm-ascend refuses pcp together with dp
  fix: Keep one of them.
  options: [{parallel.pcp: 1}, {parallel.dp: 1}]
  source: *platform

- code: ascend-pcp-with-pp
  versions: vllm_ascend>=0.23.0rc1,<0.24.0rc1
  severity: warning
  when: {parallel.pcp: ">1", parallel.pp: ">1"}
  message: the release notes call pcp together with pp unsupported
  fix: Keep one of them.
  options: [{parallel.pcp: 1}, {parallel.pp: 1}]
  source: &notes vllm-ascend docs/source/user_guide/release_notes.md

- code: ascend-pcp-removed
  versions: vllm_ascend>=0.25.1rc1,<0.31
  severity: error
  when: {parallel.pcp: ">1", spec.env.VLLM_USE_V2_MODEL_RUNNER: {not: "1"}}
  message: pcp was taken out of this release's default model runner
  fix: Leave it out, or use vllm-ascend 0.23.
  options: [{parallel.pcp: 1}]
  source: https://github.com/vllm-project/vllm-ascend/pull/12592

- code: ascend-mtp-with-pp
  versions: vllm_ascend>=0.22.1rc1,<0.24.0rc1
  severity: error
  when:
    parallel.pp: ">1"
    settings.speculative-config.method: {matches: mtp$}
    settings.kv-transfer-config.kv_role: {not: kv_producer}
  message: MTP runs with pp only on a prefill node of a disaggregated deployment
  fix: Keep one of them.
  options: [{engine.args.speculative-config: null}]
  source: *platform

- code: ascend-speculative-tokens
  versions: vllm_ascend>=0.11.0rc2,<0.27
  severity: error
  when: {settings.speculative-config.num_speculative_tokens: ">15"}
  message: Ascend's attention operator decodes at most 16 tokens of a request at once, so 15 can be speculative
  fix: Use fewer.
  options: [{engine.args.speculative-config.num_speculative_tokens: 15}]
  source: vllm_ascend/attention/attention_v1.py

- code: ascend-sleep-allocator
  versions: vllm_ascend>=0.7.3,<0.27
  severity: error
  when: {settings.enable-sleep-mode: true, spec.env.PYTORCH_NPU_ALLOC_CONF: {matches: "expandable_segments:True"}}
  message: sleep mode's memory pool refuses expandable segments
  fix: Leave PYTORCH_NPU_ALLOC_CONF out.
  options: [{env.PYTORCH_NPU_ALLOC_CONF: null}]
  source: vllm_ascend/device_allocator/camem.py

- code: ascend-prefix-block-size
  versions: vllm_ascend>=0.7.3,<0.8
  severity: error
  when: {settings.enable-prefix-caching: true, settings.block-size: [8, 16, 32, 64]}
  message: prefix caching needs a block size of 128 in this release
  fix: Use 128.
  options: [{engine.args.block-size: 128}]
  source: *platform

- code: ascend-xlite-with-pp
  versions: vllm_ascend>=0.12.0rc1
  severity: error
  when: {settings.additional-config.xlite_graph_config.enabled: true, parallel.pp: ">1"}
  message: Xlite graphs cannot be used with pp
  fix: Keep one of them.
  options: &without_xlite [{engine.args.additional-config.xlite_graph_config: null}]
  source: &config vllm_ascend/ascend_config.py

- code: ascend-xlite-speculative
  versions: vllm_ascend>=0.12.0rc1,<0.23.0rc1
  severity: error
  when: {settings.additional-config.xlite_graph_config.enabled: true, settings.speculative-config: true}
  message: Xlite graphs cannot be used with speculative decoding in this release
  fix: Keep one of them.
  options: *without_xlite
  source: *config

- code: ascend-dynamic-eplb-variable
  versions: vllm_ascend>=0.15.0rc1,<0.27
  severity: error
  when:
    settings.additional-config.eplb_config.dynamic_eplb: true
    spec.env.DYNAMIC_EPLB: {not: {matches: "^(true|1)$"}}
    spec.env.EXPERT_MAP_RECORD: {not: "true"}
  message: dynamic_eplb needs the variable DYNAMIC_EPLB too
  fix: Set it.
  options: [{env.DYNAMIC_EPLB: "true"}]
  source: *config

- code: ascend-upstream-eplb
  versions: vllm_ascend>=0.27.1rc1,<0.31
  severity: error
  when: {settings.enable-eplb: true, spec.env.VLLM_USE_V2_MODEL_RUNNER: {not: "1"}}
  message: vLLM's own expert load balancing runs on Ascend only with the V2 model runner
  fix: Turn that runner on, or use eplb_config in --additional-config.
  options: [{env.VLLM_USE_V2_MODEL_RUNNER: "1"}]
  source: *platform

- code: ascend-fused-mc2-hierarchy
  versions: vllm_ascend>=0.18.0rc1,<0.26.0rc1
  severity: error
  when: {settings.additional-config.enable_mc2_hierarchy_comm: true, spec.env.VLLM_ASCEND_ENABLE_FUSED_MC2: ["1", "2"]}
  message: fused MC2 cannot be used with hierarchical communication
  fix: Keep one of them.
  options: [{env.VLLM_ASCEND_ENABLE_FUSED_MC2: null}]
  source: *platform

- code: ascend-chunk-profiling-without-pp
  versions: vllm_ascend>=0.19.1rc1,<0.27
  severity: error
  when: {settings.additional-config.profiling_chunk_config.enabled: true, parallel.pp: 1}
  message: profiling_chunk_config sizes the chunks of a pipeline, so it needs pp above 1
  fix: Leave it out.
  options: [{engine.args.additional-config.profiling_chunk_config: null}]
  source: *config

- code: ascend-310p-graphs
  versions: vllm_ascend>=0.9.1rc1,<0.15.0rc1
  severity: warning
  when: {hardware.device.series: 310P, settings.enforce-eager: false, spec.engine.cudagraph_mode: {not: NONE}}
  message: this release supports the 310P in eager mode only
  fix: Use eager mode.
  options: [{engine.args.enforce-eager: true}]
  source: vllm-ascend 0.10.0rc1 docs/source/tutorials/single_node_300i.md

- code: ascend-310p-unmaintained
  versions: vllm_ascend>=0.10.1rc1,<0.14.0rc1
  severity: warning
  when: {hardware.device.series: 310P}
  message: support for the 310P lapsed after 0.10.0rc1, and came back in 0.14
  fix: Use vllm-ascend 0.10.0rc1, or 0.18.0 and later.
  source: *notes

- code: ascend-310p-unknown-chip
  versions: vllm_ascend==0.10.1rc1
  severity: error
  backends: [vllm]
  when: {hardware.device.series: 310P, parallel.tp: "<4", settings.max-num-batched-tokens: false}
  message: this release's model runner knows only the A2 and A3 chips ("Unsupported soc_version")
  fix: Use vllm-ascend 0.10.0rc1, or 0.18.0 and later.
  source: https://github.com/vllm-project/vllm-ascend/issues/2795

- code: ascend-graphs-with-dp-ep
  versions: vllm_ascend>=0.9.1rc1,<0.10.1rc1
  severity: warning
  when:
    parallel.dp: ">1"
    parallel.ep: true
    settings.enforce-eager: false
    settings.additional-config.torchair_graph_config.enabled: false
  message: ACL graphs run out of streams under dp with ep in this release
  fix: Use eager mode.
  options: [{engine.args.enforce-eager: true}]
  source: https://github.com/vllm-project/vllm-ascend/issues/2229

- code: ascend-pp-on-v1
  versions: vllm_ascend>=0.9.1rc2,<0.9.2rc1
  severity: warning
  when: {parallel.pp: ">1", spec.env.VLLM_USE_V1: "1"}
  message: the release notes call pp unsupported on the V1 engine
  fix: Use the V0 engine, or a later release.
  options: [{env.VLLM_USE_V1: "0"}]
  source: *notes

- code: ascend-lora-broken
  versions: vllm_ascend==0.10.2rc1
  severity: warning
  when: {settings.enable-lora: true}
  message: LoRA does not work in this release
  fix: Use vllm-ascend 0.11.0 or later.
  source: https://github.com/vllm-project/vllm-ascend/issues/2941

- code: ascend-ray-with-ep
  versions: vllm_ascend==0.11.0rc2
  severity: warning
  when: {parallel.ep: true, settings.distributed-executor-backend: ray}
  message: ep does not work under Ray in this release
  fix: Leave ep out.
  options: [{parallel.ep: false}]
  source: *notes

- code: ascend-full-decode-broken
  versions: vllm_ascend==0.12.0rc1
  severity: warning
  when: {spec.engine.cudagraph_mode: FULL_DECODE_ONLY, language.model_type: {matches: "^(deepseek_v3|qwen3)"}}
  message: FULL_DECODE_ONLY graphs do not work for DeepSeek-V3 and Qwen3 models in this release
  fix: Use PIECEWISE.
  options: [{engine.cudagraph_mode: PIECEWISE}]
  source: https://github.com/vllm-project/vllm-ascend/issues/4990

- code: ascend-sharded-lora
  versions: vllm_ascend>=0.13.0rc1,<0.16.0rc1
  severity: error
  when: {settings.enable-lora: true, settings.fully-sharded-loras: true, parallel.tp: ">1"}
  message: this release has no fully sharded LoRA layers for Ascend, so the workers die while starting
  fix: Leave --fully-sharded-loras out, or use vllm-ascend 0.17 or later.
  options: [{engine.args.fully-sharded-loras: null}]
  source: https://github.com/vllm-project/vllm-ascend/issues/6143

- code: ascend-encoder-only
  versions: vllm_ascend>=0.10.0rc1,<0.11.0rc0
  severity: error
  backends: [vllm]
  when: {language.model_type: [bert, roberta, xlm-roberta]}
  message: this release has no attention for encoder-only models, such as BERT embedders and rerankers
  fix: Use vllm-ascend 0.11.0 or later.
  source: https://github.com/vllm-project/vllm-ascend/issues/1960

# This release still has the V0 engine, whose attention serves embedders.
- code: ascend-early-reranker
  versions: vllm_ascend==0.9.2rc1
  severity: error
  backends: [vllm]
  when: {language.architecture: XLMRobertaForSequenceClassification}
  message: XLM-RoBERTa rerankers do not start in this release
  fix: Use vllm-ascend 0.11.0 or later.
  source: https://github.com/vllm-project/vllm-ascend/issues/1960

- code: ascend-mllama
  versions: vllm_ascend>=0.9.2rc1,<0.11.0rc0
  severity: error
  backends: [vllm]
  when: {language.model_type: mllama}
  message: Llama 3.2 Vision needs cross-attention and the V0 engine, and does not start on Ascend
  fix: Use another vision model.
  source: https://github.com/vllm-project/vllm-ascend/issues/1963

- code: ascend-whisper
  versions: vllm_ascend>=0.9.2rc1,<0.13.0rc2
  severity: error
  backends: [vllm]
  when: {language.model_type: whisper}
  message: this release has no cross-attention, which Whisper needs
  fix: Use vllm-ascend 0.13.0 or later.
  source: https://github.com/vllm-project/vllm-ascend/issues/2262

- code: ascend-early-prefix-cache
  versions: vllm_ascend<0.7.3rc1
  severity: error
  backends: [vllm]
  when: {settings.enable-prefix-caching: true}
  message: this release's attention cannot read a cached prefix, and raises an error at the first one
  fix: Leave prefix caching out, or use vllm-ascend 0.7.3 or later.
  options: [{engine.args.enable-prefix-caching: null}]
  source: https://github.com/vllm-project/vllm-ascend/issues/133

- code: ascend-310p-shared-experts
  versions: vllm_ascend>=0.18.0rc1,<0.19
  severity: error
  backends: [vllm]
  when: {hardware.device.series: 310P, language.experts.shared_width: ">0"}
  message: on the 310P this release's layer for shared experts calls a method that it lacks, after loading
  fix: Use a later release.
  source: https://github.com/vllm-project/vllm-ascend/issues/12856

- &hybrid_mtp
  code: ascend-hybrid-mtp-crash
  versions: vllm_ascend==0.19.1rc1
  severity: warning
  backends: [vllm]
  when: &hybrid_mtp_cached
    language.hybrid: true
    settings.enable-prefix-caching: true
    settings.speculative-config.method: {matches: mtp$}
  message: with MTP and prefix caching, hybrid models are reported to die of an IndexError while serving
  fix: Turn prefix caching off.
  options: [{engine.args.enable-prefix-caching: false}]
  source: https://github.com/vllm-project/vllm-ascend/issues/9003

- <<: *hybrid_mtp
  code: ascend-310p-hybrid-mtp
  versions: vllm_ascend>=0.23.0rc1,<0.24.0rc1
  when: {<<: *hybrid_mtp_cached, hardware.device.series: 310P}
  message: with MTP and prefix caching, hybrid models are reported to garble their text on the 310P
  source: https://github.com/vllm-project/vllm-ascend/issues/17338

- code: ascend-lora-with-graphs
  versions: vllm_ascend>=0.9.0rc1,<0.9.1rc2
  severity: error
  backends: [vllm]
  when:
    settings.enable-lora: true
    settings.enforce-eager: false
    settings.compilation-config: false
    spec.env.VLLM_USE_V1: "1"
  message: this release cannot trace the LoRA operators for ACL graphs, so the workers die while compiling
  fix: Run eagerly, or use a later release.
  options: [{engine.args.enforce-eager: true}]
  source: https://github.com/vllm-project/vllm-ascend/issues/1464

- code: ascend-eagle3-with-graphs
  versions: vllm_ascend==0.10.0rc1
  severity: error
  backends: [vllm]
  when: {settings.speculative-config.method: eagle3, settings.enforce-eager: false, settings.compilation-config: false}
  message: EAGLE-3 fails under this release's default ACL graphs
  fix: Run eagerly, or use a later release.
  options: [{engine.args.enforce-eager: true}]
  source: https://github.com/vllm-project/vllm-ascend/issues/2481

- code: ascend-one-wide-head
  versions: vllm_ascend>=0.13.0rc1,<0.24
  severity: warning
  backends: [vllm]
  when: {language.model_type: qwen3_next, parallel.tp: ">=16"}
  message: >-
    from tp 16 a rank has one query head for its key-value head, which the fused attention operator is
    documented not to run at a head size of 256
  fix: Use a tp of at most 8.
  options: [{parallel.tp: 8}]
  source: vllm-ascend docs/source/tutorials/models/Qwen3-Next.md
