topic: "vLLM: Transformers and the model's own code"
kind: mirror
backends: [vllm]
source: vllm transformers_utils/config.py; transformers models/auto/configuration_auto.py
rules:

- code: remote-code
  explanation: >-
    The model's config or tokenizer exists only as code in its repository, which vLLM runs only if told.
  when:
    language.own_code: true
    # Transformers has no config or tokenizer class for these.
    language.model_type: [baichuan, internlm2, internvl_chat, kimi_k2, minicpm, minicpmv, phi3_v, phi3small, qwen]
    model.guessed: false
    # These releases have a config class of their own for InternVL.
    not: {language.model_type: internvl_chat, uses: vllm<0.9.2, language.config.model_type: {not: internlm2}}
    args.trust-remote-code: false
    args.tokenizer: null
    args.tokenizer-mode: null
    args.skip-tokenizer-init: null
  message: a {language.model_type} model loads only with the code in its repository
  fix: Read that code, and allow it with --trust-remote-code.
  options: [{engine.args.trust-remote-code: true}]

- code: transformers-version
  versions: transformers
  explanation: |-
    Transformers must know the model's type: "Transformers does not recognize this architecture".

    vLLM 0.9 also clashes with Transformers from 4.54: "'aimv2' is already used by a Transformers config".
    Before 0.12 it needs Transformers 4, and from 0.24 Transformers 5.
    All are checked only where the release of Transformers is known.
  message: Transformers {versions.known.transformers} does not know {language.model_type}
  fix: Install Transformers {reason} or later.
  checks:
    - name: aimv2
      exclusive: true
      versions: vllm>=0.9,<0.10.0rc0
      when: {uses: transformers>=4.54}
      message: vLLM 0.9 registers the config aimv2 as it starts, and Transformers has it from 4.54
      fix: Install Transformers 4.53.
      options: [{versions.transformers: 4.53.3}]
    - name: needs-4
      exclusive: true
      versions: vllm<0.12.0rc0
      when:
        uses: transformers>=5.0.0rc0
        # Mistral, Mixtral, Pixtral and their kin may do without a tokenizer of Transformers.
        spec.model.path: {not: {matches: tral}}
        args.tokenizer-mode: null
        args.skip-tokenizer-init: null
      message: this vLLM reads all_special_tokens_extended of the tokenizer, which Transformers 5 removed
      fix: Install Transformers 4.
      options: [{versions.transformers: 4.57.1}]
    - name: needs-5
      versions: vllm>=0.24
      when: {versions.not_assumed.vllm: true, uses: transformers<5.0.0rc0}
      message: vLLM needs Transformers 5 from 0.24
      fix: Install the release that vLLM asks for.
      options: [{versions.transformers: 5.16.1}]
    # The first Transformers with each model type for which vLLM has no config class of its own.
    - name: qwen2-5-vl
      versions: transformers<4.49.dev0
      when: {<<: &stock {language.own_code: false, model.guessed: false}, language.model_type: [qwen2_5_vl]}
      reason: "4.49"
      options: [{versions.transformers: 4.49.0}]
    - name: gemma3
      versions: transformers<4.50.dev0
      when: {<<: *stock, language.model_type: [gemma3, gemma3_text]}
      reason: "4.50"
      options: [{versions.transformers: 4.50.0}]
    - name: qwen3
      versions: transformers<4.51.dev0
      when: {<<: *stock, language.model_type: [qwen3, qwen3_moe, llama4]}
      reason: "4.51"
      options: [{versions.transformers: 4.51.0}]
    - name: qwen2-5-omni
      versions: transformers<4.52.dev0
      when: {<<: *stock, language.model_type: [qwen2_5_omni]}
      reason: "4.52"
      options: [{versions.transformers: 4.52.0}]
    - name: gemma3n
      versions: transformers<4.53.dev0
      when: {<<: *stock, language.model_type: [gemma3n, glm4v]}
      reason: "4.53"
      options: [{versions.transformers: 4.53.0}]
    - name: glm4-moe
      versions: transformers<4.54.dev0
      when: {<<: *stock, language.model_type: [glm4_moe]}
      reason: "4.54"
      options: [{versions.transformers: 4.54.0}]
    - name: gpt-oss
      versions: transformers<4.55.dev0
      when: {<<: *stock, language.model_type: [gpt_oss]}
      reason: "4.55"
      options: [{versions.transformers: 4.55.0}]
    - name: glm4v-moe
      versions: transformers<4.56.dev0
      when: {<<: *stock, language.model_type: [glm4v_moe, seed_oss]}
      reason: "4.56"
      options: [{versions.transformers: 4.56.0}]
    - name: qwen3-vl
      versions: transformers<4.57.dev0
      when: {<<: *stock, language.model_type: [qwen3_vl, qwen3_vl_moe, qwen3_omni_moe]}
      reason: "4.57"
      options: [{versions.transformers: 4.57.0}]
    - name: glm4-moe-lite
      versions: transformers<5.0.dev0
      when: {<<: *stock, language.model_type: [glm4_moe_lite]}
      reason: "5.0"
      options: [{versions.transformers: 5.0.0}]
    - name: glm-ocr
      versions: transformers<5.1.dev0
      when: {<<: *stock, language.model_type: [glm_ocr]}
      reason: "5.1"
      options: [{versions.transformers: 5.1.0}]
    - name: gemma4
      versions: transformers<5.5.dev0
      when: {<<: *stock, language.model_type: [gemma4]}
      reason: "5.5"
      options: [{versions.transformers: 5.5.0}]
