topic: "vLLM: speculation and LoRA"
kind: mirror
backends: [vllm]
rules:

- code: speculative-config
  met_in: draft
  source: vllm config/speculative.py
  explanation: Speculative decoding needs its number of tokens, and its draft runs on one rank or on all of tp.
  flag: speculative-config
  when: {speculation: true}
  message: --speculative-config {reason}
  fix: Correct it.
  exclusive: true
  checks:
    - name: tokens
      when:
        any:
          - speculation.num_speculative_tokens: "<=0"
          - speculation.num_speculative_tokens: null
            speculation.model: false
            speculation.method: {matches: ngram|mtp}
      reason: needs a positive num_speculative_tokens
      options: [{engine.args.speculative-config.num_speculative_tokens: 1}]
    - name: tp-field
      versions: vllm>=0.15
      when: {speculation.tensor_parallel_size: {not: null}}
      reason: has no tensor_parallel_size, only draft_tensor_parallel_size
      options: [{engine.args.speculative-config.tensor_parallel_size: null}]
    - name: draft-tp
      when:
        speculation.draft_tensor_parallel_size: {matches: '^-?\d+$', not: [1, "1", "{parallel.tp}"]}
        speculation.method: {not: {matches: ngram}}
      reason: takes a draft tp of 1 or {parallel.tp}, not {speculation.draft_tensor_parallel_size}
      options: [{engine.args.speculative-config.draft_tensor_parallel_size: null}]
    - name: lookup-range
      when: {speculation.method: ngram, speculation.prompt_lookup_min: {above: "{speculation.prompt_lookup_max}"}}
      reason: >-
        has prompt_lookup_min {speculation.prompt_lookup_min} above prompt_lookup_max
        {speculation.prompt_lookup_max}
      options: [{engine.args.speculative-config.prompt_lookup_max: "{speculation.prompt_lookup_min}"}]

- code: speculative-unsupported
  met_in: draft
  source: vllm config/speculative.py, engine/arg_utils.py
  explanation: |-
    MTP needs a checkpoint with MTP layers. A plain draft model works before 0.10 and from 0.15.

    Before 0.30 the draft inherits pp, which most MTP and DSpark classes lack.
  flag: speculative-config
  message: "speculative decoding cannot start: {reason}"
  fix: Turn it off.
  exclusive: true
  checks:
    - name: plain-draft
      versions: vllm>=0.10,<0.15
      when:
        any:
          - speculation.method: draft_model
          - speculation.method: false
            speculation.model:
              not: [false, "{spec.model.path}", {matches: eagle|medusa|mtp|nextn|specul|accelerator|ngram|suffix}]
      # Without a method the draft's own config decides, and it may hold MTP layers or Medusa heads.
      certain:
        any:
          - speculation.method: true
          - language.model_type: &without_mtp [llama, mistral, mixtral, qwen2, qwen2_moe, qwen3, qwen3_moe, gpt_oss]
            speculation.model: {matches: '^[\w-]+/[\w.-]+$|\d[bm]\b'}  # a hub id, or a name with a size
      reason: this release has none with a plain draft model, only with EAGLE, MTP, Medusa or n-grams
    - name: no-mtp-layers
      when: {speculation.method: {matches: mtp$}, speculation.model: false, language.model_type: *without_mtp}
      reason: "{language.model_type} has no MTP layers"
    - name: draft-pp
      versions: vllm<0.30
      when: {parallel.pp: ">1", draft_lacks_pp: true}
      reason: the draft inherits pp {parallel.pp}, and its class has no pipeline parallelism in this release

- code: lora
  met_in: later
  source: vllm config/lora.py, v1/worker/lora_model_runner_mixin.py
  explanation: Adapters need --enable-lora, a model class that takes them, and limits that vLLM has kernels for.
  checks:
    - name: turned-off
      when: {args.lora-modules: true, args.enable-lora: false}
      message: --lora-modules names adapters, and LoRA is off
      fix: Turn it on.
      options: [{engine.args.enable-lora: true}]
    - name: model-class
      when: {args.enable-lora: true, class_lacks.lora: true}
      message: "{language.architecture} takes no LoRA adapters in this release"
      fix: Merge the adapter into the weights, or use a later release.
      options: [{drop: [enable-lora, lora-modules]}]
    - name: rank
      versions: vllm<0.11.1  # later, the parser lists them
      when: {args.enable-lora: true, lora_ranks.nearest: {not: [null, "{args.max-lora-rank}"]}}
      message: --max-lora-rank must be one of {lora_ranks.listed}, not {args.max-lora-rank}
      fix: Round it up.
      options: [{engine.args.max-lora-rank: "{lora_ranks.nearest}"}]
    - name: host-slots
      when: {args.enable-lora: true, args.max-cpu-loras: {below: "{args.max-loras}"}}
      message: --max-cpu-loras {args.max-cpu-loras} is below --max-loras {args.max-loras}
      fix: Raise it.
      options: [{engine.args.max-cpu-loras: "{args.max-loras}"}]
