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
  met_in: later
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

- code: quantization-chip
  platforms: [cuda]
  source: get_min_capability in vllm model_executor/layers/quantization/
  explanation: Each quantisation method has kernels from some compute capability on. Later releases reach lower.
  when: {language.quantization: true, spec.engine.quantization: {not: moe_wna16}}
  message: >-
    {weights_kind} weights need compute capability {reason} in this release, and {hardware.device.name} has
    {capability}
  fix: Use a checkpoint in another format, such as GPTQ, or a later release.
  options: [without_quantization_flag]
  exclusive: true  # so the highest need that applies is the one named
  checks:
    - name: blackwell
      versions: vllm<0.9
      when: {capability: "<10", weights_kind: modelopt_fp4}
      reason: "10.0"
    - name: ada
      when:
        capability: "<8.9"
        any:
          - {weights_kind: fp8, uses: vllm<0.5.1}
          - {weights_kind: [block-FP8, FP8 expert], uses: vllm<0.9}
          - {weights_kind: modelopt, uses: vllm<0.27}
      reason: "8.9"
    - name: ampere
      when:
        capability: "<8"
        any:
          - {weights_kind: [fbgemm_fp8, modelopt, mxfp4]}
          - {weights_kind: compressed-tensors weight-only, uses: vllm<0.12}
          - {weights_kind: [fp8, block-FP8, FP8 expert, modelopt_fp4], uses: vllm<0.14}
          - {weights_kind: compressed-tensors FP8, uses: vllm<0.16}
      reason: "8.0"
    - name: turing
      when:
        capability: "<7.5"
        weights_kind: [awq, fp8, block-FP8, FP8 expert, modelopt_fp4, {matches: ^compressed-tensors}]
      reason: "7.5"
    - {name: volta, when: {capability: "<7", weights_kind: bitsandbytes}, reason: "7.0"}
    - name: int8-on-blackwell
      versions: vllm<0.20
      severity: warning
      when: {capability: ">=10", language.quantization.activation_bits: 8, language.quantization.floating: false}
      message: vLLM's CUTLASS kernels have no int8 W8A8 for {hardware.device.name}
      fix: Use an FP8 checkpoint.
      options: []

- code: quantization-mismatch
  platforms: [cuda, cpu]
  source: vllm config/model.py, _verify_quantization; model_executor/model_loader/weight_utils.py
  explanation: |-
    --quantization names the checkpoint's format, and converts nothing to AWQ or GPTQ.

    vLLM reads the format from the checkpoint, so the flag is seldom needed.
  when: {spec.engine.quantization: true, method_family.named: true, model.guessed: false}
  options: [{engine.quantization: null}]
  checks:
    - name: other-format
      when: {language.quantization.origin: config, method_family.stored: {not: [null, "{method_family.named}"]}}
      message: the checkpoint is {weights_method}, not {spec.engine.quantization}
      fix: Drop the flag.
    - name: plain-checkpoint
      when: {language.quantization.origin: flag, method_family.named: [awq, gptq]}
      # Early checkpoints keep their settings in a file of their own, and say so in their names.
      certain: {spec.model.path: {not: [false, {matches: "awq|gptq|int[348]|[348]-?bit|quant|w[48]a"}]}}
      message: >-
        the model's config has no {spec.engine.quantization} settings, and vLLM cannot make them while loading
      fix: Use a checkpoint in {spec.engine.quantization}, or drop the flag.

- code: bitsandbytes
  source: vllm model_executor/model_loader/bitsandbytes_loader.py
  explanation: |-
    A checkpoint that is already in bitsandbytes cannot be split by tp.

    Before 0.8.4 it is not recognised without --quantization bitsandbytes, which before 0.8.2 goes together
    with --load-format bitsandbytes.
  checks:
    - name: tp
      versions: vllm<0.28
      when:
        <<: &stored {language.quantization.method: bitsandbytes, language.quantization.origin: config}
        parallel.tp: ">1"
      message: a bitsandbytes checkpoint cannot be split by tp {parallel.tp}
      fix: Give the devices to pp.
      options: [{parallel.tp: 1, parallel.pp: "{parallel.pp*parallel.tp}"}]
    - name: unnamed
      versions: vllm<0.8.4
      when:
        any:
          - {spec.engine.quantization: bitsandbytes, args.load-format: {not: bitsandbytes}, uses: vllm<0.8.2}
          - {spec.engine.quantization: {not: bitsandbytes}, args.load-format: bitsandbytes, uses: vllm<0.8.2}
          - {<<: *stored, spec.engine.quantization: {not: bitsandbytes}, args.load-format: {not: bitsandbytes}}
      message: this release loads bitsandbytes only when the method and its loader are named
      fix: Name both.
      options: [{engine.quantization: bitsandbytes, engine.args.load-format: bitsandbytes}]
