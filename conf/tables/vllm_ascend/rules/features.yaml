topic: "vllm-ascend: features"
kind: mirror
met_in: config
backends: [vllm]
platforms: [npu]
rules:

- code: ascend-kv-role
  versions: vllm_ascend>=0.13.0rc2
  source: vllm_ascend/platform.py; vllm_ascend/ascend_config.py
  explanation: >-
    Some features run only on a prefill node, only on a decode node, or only where one node does both.
  when: {any: [{kv_role: true}, {args.kv-transfer-config: null}]}
  message: "{reason} is refused {kv_place}"
  fix: Leave it out.
  checks:
    - name: balance-variable
      versions: vllm_ascend>=0.18.0,<0.27.0rc1
      when:
        kv_role: &apart [kv_producer, kv_consumer]
        spec.env.VLLM_ASCEND_BALANCE_SCHEDULING: {matches: ^(1|true)$}
        args.additional-config.enable_balance_scheduling: null
      reason: VLLM_ASCEND_BALANCE_SCHEDULING
      options: [{env.VLLM_ASCEND_BALANCE_SCHEDULING: null}]
    - name: balance-key
      versions: vllm_ascend>=0.20.2rc1
      when:
        kv_role: *apart
        any:
          - args.additional-config.enable_balance_scheduling: true
          - args.additional-config.scheduler_config.enable_balance_scheduling: true
      reason: enable_balance_scheduling
      options: [{engine.args.additional-config.enable_balance_scheduling: null}]
    - name: recompute
      versions: vllm_ascend>=0.18.0
      when:
        kv_role: {not: *apart}
        any:
          - args.additional-config.recompute_scheduler_enable: true
          - args.additional-config.scheduler_config.recompute_scheduler_enable: true
      reason: recompute_scheduler_enable
      options: [{engine.args.additional-config.recompute_scheduler_enable: null}]
    - name: kv-nz
      when: {kv_role: [null, kv_producer], args.additional-config.enable_kv_nz: true}
      reason: enable_kv_nz
      options: [{engine.args.additional-config.enable_kv_nz: null}]
    - name: layer-sharding
      versions: vllm_ascend>=0.18.0,<0.24.0rc1
      when: {kv_role: {not: kv_producer}, args.additional-config.layer_sharding: true}
      reason: layer_sharding
      options: [{engine.args.additional-config.layer_sharding: null}]

- code: ascend-dcp
  source: vllm_ascend/platform.py
  explanation: From 0.35, dcp is only for MLA models. For sparse attention it must span all of tp, from 0.23.
  when: {parallel.dcp: ">1", language: true, degrees_known: true}
  checks:
    - name: sparse
      versions: vllm_ascend>=0.23.0rc1
      when:
        <<: &sparse {language.config.index_topk: {not: null}, language.config.compress_ratios: null}
        parallel.pcp: 1
        parallel.dcp: {not: "{parallel.tp}"}
      message: for sparse attention, dcp {parallel.dcp} must equal tp {parallel.tp}
      fix: Make them equal.
      options: [{parallel.dcp: "{parallel.tp}"}, {parallel.dcp: 1}]
    - name: without-mla
      versions: vllm_ascend>=0.35.0rc1
      # A few models have dcp on a prefill node alone.
      when: {language.mla: false, not: *sparse, kv_role: {not: kv_producer}}
      message: this release has dcp only for MLA models
      fix: Leave it out, or use vllm-ascend 0.23.
      options: [{parallel.dcp: 1}]

- code: ascend-scheduler
  source: vllm_ascend/core/schedule_config.py
  explanation: |-
    The Ascend scheduler of 0.9 to 0.11 prefills a prompt whole, so one step must hold the context.

    0.9.1 raises the step by itself for models without MLA.
  when:
    args.additional-config.ascend_scheduler_config.enabled: true
    args.additional-config.ascend_scheduler_config.enable_chunked_prefill: false
    args.additional-config.ascend_scheduler_config.max_num_batched_tokens: null
    args.max-num-batched-tokens: {below: "{spec.engine.max_model_len}"}
    any:
      - uses: vllm_ascend>=0.9.1rc3,<0.9.1
      - uses: vllm_ascend>=0.11.0rc1,<0.12.0rc1
      - {uses: "vllm_ascend>=0.9.1,<0.9.2rc1", language.mla: true}
  message: >-
    the Ascend scheduler takes prompts whole, and a step of {args.max-num-batched-tokens} tokens cannot hold
    {spec.engine.max_model_len}
  fix: Raise the step to the context length.
  options: [{engine.args.max-num-batched-tokens: "{spec.engine.max_model_len}"}]
