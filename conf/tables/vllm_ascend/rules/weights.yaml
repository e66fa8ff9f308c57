topic: "vllm-ascend: quantised weights"
kind: mirror
backends: [vllm]
platforms: [npu]
rules:

- code: ascend-modelslim-flag
  met_in: later
  source: vllm_ascend/quantization/utils.py
  explanation: |-
    ModelSlim leaves config.json as it was, so its checkpoints need --quantization ascend.

    0.15, and 0.17 onwards, detect them. The flag itself needs a checkpoint with ModelSlim's
    quant_model_description.json, and in 0.8 the server's parser does not know it.
  exclusive: true
  checks:
    - name: unknown-to-parser
      versions: vllm_ascend>=0.8,<0.9.0rc1
      when: {spec.engine.quantization: ascend}
      message: the server knows --quantization ascend only from vllm-ascend 0.9.0rc1
      fix: Upgrade it.
    - name: plain-checkpoint
      when:
        spec.engine.quantization: ascend
        spec.model.path:
          # The makers' own repositories hold no ModelSlim checkpoints under a plain name.
          matches: ^(qwen|deepseek-ai|meta-llama|google|mistralai|zai-org|thudm|openai|moonshotai)/[^/]+$
          not: {matches: 'w\d+a\d+|int[48]|quant|slim|ascend|mxfp|[-_]c8'}
      message: --quantization ascend needs a ModelSlim checkpoint, and {spec.model.path} is not one
      fix: Leave the flag out, or name the quantised checkpoint.
      options: [{engine.quantization: null}]
    - name: not-detected
      versions: vllm_ascend>=0.9.0rc1,<0.17.0rc1
      when:
        language.quantization.method: ascend
        spec.engine.quantization: {not: ascend}
        not: {uses: "vllm_ascend>=0.15.0rc1,<0.16.0rc1"}
        language.config.quantization_config: null  # early checkpoints list their layers there
      certain: {model.notes: false}
      message: this release does not detect a ModelSlim checkpoint, and would load it as 16-bit weights
      fix: Name the method.
      options: [{engine.quantization: ascend}]

- code: ascend-load-format
  met_in: checkpoint
  source: https://github.com/vllm-project/vllm-ascend/issues/11368
  explanation: >-
    W8A8SC checkpoints are saved already fused and split by rank, so only the sharded loader reads them.
  when: {spec.model.path: {matches: "w8a8sc(?![a-z])"}, args.load-format: [false, auto, safetensors]}
  message: a W8A8SC checkpoint holds fused layers, which the default loader cannot find
  fix: Use the sharded loader.
  options: [{engine.args.load-format: sharded_state}]
