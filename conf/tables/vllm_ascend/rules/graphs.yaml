topic: "vllm-ascend: graphs"
kind: mirror
met_in: config
backends: [vllm]
platforms: [npu]
rules:

- code: ascend-launch-blocking
  versions: vllm_ascend>=0.11.0rc1,<0.29.0rc1
  source: vllm_ascend/platform.py
  explanation: ASCEND_LAUNCH_BLOCKING=1 waits after each operator, which a graph capture cannot do.
  when: {spec.env.ASCEND_LAUNCH_BLOCKING: "1", uses_acl_graphs: true}
  message: ASCEND_LAUNCH_BLOCKING=1 cannot be used with graphs
  fix: Keep one of them.
  options: [{env.ASCEND_LAUNCH_BLOCKING: null}, {engine.args.enforce-eager: true}]

- code: ascend-graph-model
  versions: vllm_ascend>=0.9.0rc1,<0.11.0rc0
  source: vllm_ascend/ascend_config.py
  explanation: Before 0.11, ACL graphs refuse DeepSeek models, and they are on unless eager mode or TorchAir is.
  when:
    language.model_type: {matches: deepseek}
    any: [{spec.env.VLLM_USE_V1: "1"}, {spec.env.VLLM_USE_V1: null, uses: vllm_ascend>=0.9.2rc1}]
    uses_torchair: false
    args.enforce-eager: false
  message: this release's ACL graphs do not support DeepSeek
  fix: Use eager mode or TorchAir.
  options:
    - {engine.args.enforce-eager: true}
    - {engine.args.additional-config.torchair_graph_config.enabled: true}
