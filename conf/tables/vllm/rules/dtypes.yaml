topic: "vLLM: dtypes and quantisation"
kind: mirror
backends: [vllm]
rules:

- code: dtype-chip
  kind: own
  platforms: [cuda]
  source: vllm platforms/cuda.py, config/model.py
  explanation: bfloat16 needs compute capability 8.0. From 0.9, vLLM avoids it by itself unless it is asked for.
  when: {capability: "<8", compute_dtype: bfloat16}
  message: "{reason} needs compute capability 8.0, and {hardware.device.name} has {capability}"
  fix: Name a dtype that the chip has.
  options: [{engine.dtype: float16}, {engine.dtype: float32}]
  checks:
    - {name: asked-for, when: {chosen_dtype: true}, reason: bfloat16}
    - {name: from-checkpoint, when: {chosen_dtype: false}, reason: "bfloat16, the checkpoint's dtype,"}

- code: dtype-model
  source: vllm config/model.py, _FLOAT16_NOT_SUPPORTED_MODELS
  explanation: Some models overflow in float16. From 0.9.1 vLLM refuses that; before, it serves broken text.
  when: {overflows_float16: true, compute_dtype: float16}
  certain: {any: [{uses: vllm>=0.9.1}, {language.model_type: {matches: ^gemma3}}]}
  message: "{language.model_type} overflows in float16, which vLLM refuses or answers with garbage"
  fix: Use bfloat16 or float32.
  options: [{engine.dtype: bfloat16}, {engine.dtype: float32}]

- code: lora-dtype
  platforms: [cuda]
  versions: vllm>=0.7
  source: vllm lora/ops/triton_ops/; https://github.com/vllm-project/vllm/issues/14827
  explanation: The LoRA kernels take only float16 and bfloat16.
  when: {args.enable-lora: true, chosen_dtype: float32}
  message: the LoRA kernels cannot compute in float32
  fix: Use a 16-bit dtype, or merge the adapter into the weights.
  options: [{engine.dtype: bfloat16}, {engine.dtype: float16}]

- code: quantization-dtype
  platforms: [cuda]
  source: get_supported_act_dtypes in vllm model_executor/layers/quantization/
  explanation: |-
    Quantised kernels take only some dtypes.

    Naming awq (before 0.24) or gptq (before 0.22) forces kernels that take only float16, in place of Marlin.
  exclusive: true
  checks:
    - name: forced-float16-kernels
      when:
        any:
          - {spec.engine.quantization: awq, uses: vllm<0.24}
          - {spec.engine.quantization: gptq, uses: vllm<0.22}
        compute_dtype: bfloat16
      message: >-
        --quantization {spec.engine.quantization} selects kernels that take only float16, and the dtype is
        bfloat16
      fix: Let vLLM pick the kernels, or use float16.
      options: [{engine.quantization: null}, {engine.dtype: float16}]
    - name: unsupported-dtype
      when:
        any:
          - {weights_method: [awq, gptq, fp8, mxfp4], compute_dtype: float32}
          - {weights_method: mxfp4, chosen_dtype: float16}
      message: "{weights_method} weights cannot compute in {compute_dtype}"
      fix: Use another dtype.
      options: [{engine.dtype: bfloat16}, {engine.dtype: float16}]

- code: quantization-deprecated
  platforms: [cuda]
  source: vllm config/model.py
  explanation: A method that vLLM is about to remove, such as fbgemm_fp8, loads only if a flag allows it.
  when:
    args.allow-deprecated-quantization: false
    any:
      - {loader_method: fbgemm_fp8, uses: vllm>=0.14}
      - {loader_method: fp_quant, uses: "vllm>=0.14,<0.31"}
      - {loader_method: experts_int8, uses: "vllm>=0.14,<0.20"}
  message: the quantisation method {loader_method} is deprecated
  fix: Allow it by flag.
  options: [{engine.args.allow-deprecated-quantization: true}]
