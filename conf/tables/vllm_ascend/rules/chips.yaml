topic: "vllm-ascend: chips"
kind: mirror
backends: [vllm, vllm-omni]
platforms: [npu]
rules:

- code: ascend-chip-unsupported
  met_in: later
  source: vllm-ascend docs/source/faqs.md; device_type_from_runtime_soc
  explanation: |-
    vllm-ascend runs on neither the first-generation 910 nor the 310B.

    npu-smi calls the first generation 910A, 910ProB, 910PremiumA, or 910B with no further digit.
  certain: {uses: vllm_ascend>=0.13}
  message: vllm-ascend does not support the {reason}
  fix: Use a 310P, or an A2, A3 or 950 chip.
  checks:
    - {name: first-910, when: {hardware.device.series: "910"}, reason: "first-generation {hardware.device.name}"}
    - {name: 310b, when: {hardware.device.series: 310B}, reason: "{hardware.device.name}"}

- code: ascend-kv-cache-dtype
  met_in: later
  source: vllm_ascend/attention/attention_v1.py
  explanation: Only the Ascend 950 has FP8, so on other chips the attention operators refuse an FP8 cache.
  flag: kv-cache-dtype
  when:
    kv_cache_dtype: {matches: ^fp8}
    hardware.device.formats: {not: [null, {matches: fp8}]}
    language: true
    language.config.index_topk: null  # for sparse attention the plugin puts the model's own dtype back
  message: the {hardware.device.name} has no FP8, so it cannot keep a KV cache of {kv_cache_dtype}
  fix: Leave it out.

- code: ascend-310p
  met_in: later
  backends: [vllm]
  source: vllm_ascend/_310p; vllm-ascend docs/source/tutorials/hardwares/310p.md
  explanation: |-
    The 310P has a worker of its own, which lacks MLA, KV transfer and, in some releases, ep.

    Releases before 0.9.1rc1, and the 0.9.1 line after it, do not know the chip at all.
  when: {hardware.device.series: 310P}
  message: vllm-ascend {versions.known.vllm_ascend} has no {reason} on the 310P
  fix: Leave it out.
  checks:
    - name: release
      when: {any: [{uses: vllm_ascend<0.9.1rc1}, {uses: "vllm_ascend>=0.9.1rc2,<0.9.2rc1"}]}
      message: vllm-ascend {versions.known.vllm_ascend} does not support the 310P
      fix: Use 0.10.0rc1, or 0.18.0 and later.
    - name: mla
      versions: vllm_ascend>=0.15.0rc1,<0.31
      when: {language.mla: true}
      reason: MLA attention
      fix: Use an A2 or A3 chip.
    - name: kv-transfer
      versions: vllm_ascend>=0.14.0rc1,<0.31
      flag: kv-transfer-config
      when: {args.kv-transfer-config: {json: true}}
      reason: KV transfer
    - name: ep
      versions: vllm_ascend>=0.21.0rc1,<0.24.0rc1
      when: {parallel.ep: true, parallel.world: ">1"}
      reason: ep
      options: [{parallel.ep: false}]
