adapter-entry:
  given: platform=cuda
  script: vllm serve some/model --enable-lora --lora-modules ./tuned
  miss: {script: [./tuned, mine=./tuned]}
adapter-files:
  given: platform=cuda
  script: vllm serve some/model --enable-lora --lora-modules mine=./tuned
  files: {tuned/adapter_config.json: {r: 8}}
  miss: {files: {tuned/adapter_model.bin: weights}}
adapter-mismatch:
  given: platform=cuda
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --enable-lora --lora-modules mine=./tuned
  files:
    tuned/adapter_model.safetensors: "\x20\0\0\0\0\0\0\0{\"lm_head.weight\":{\"shape\":[0]}}"
  miss:
    files:
      tuned/adapter_model.safetensors: "\x20\0\0\0\0\0\0\0{\"lora_A.weight\": {\"shape\":[0]}}"
adapter-rank:
  given: platform=cuda
  script: vllm serve some/model --enable-lora --lora-modules mine=./tuned
  files: {tuned/adapter_config.json: {r: 64}}
  miss: {script: [--enable-lora, --enable-lora --max-lora-rank 64]}
adapter-unsupported:
  given: platform=cuda
  script: vllm serve some/model --enable-lora --lora-modules mine=./tuned
  files: {tuned/adapter_config.json: {r: 8, lora_alpha: 8, target_modules: [q_proj], use_dora: true}}
  miss: {files: {tuned/adapter_config.json: {r: 8, lora_alpha: 8, target_modules: [q_proj], use_rslora: true}}}
certificate-files:
  given: platform=cuda
  script: vllm serve some/model --ssl-certfile ./both.pem
  miss: {files: {both.pem: ''}}
chat-template:
  given: platform=cuda versions.vllm=0.12.0
  script: vllm serve some/model --chat-template template_chatml.jinja
  miss: {given: [0.12.0, 0.13.0]}
disk-space:
  given: platform=cuda model=hf model.path=own/model +env.VLLM_USE_MODELSCOPE=1
  exported: {HF_HUB_OFFLINE: '0', MODELSCOPE_CACHE: cache}
  files:
    cache/own/model/config.json: {model_type: llama}
    cache/own/model/._____temp/model.safetensors: ''
    cache/own/model/model.safetensors.index.json: {metadata: {total_size: 1000000000000000000}}
  miss: {files: {cache/own/model/model.safetensors.index.json: {metadata: {total_size: 1000}}}}
draft-files:
  given: platform=cuda
  script: vllm serve some/model --spec-model ./draft --spec-tokens 3
  files: {draft/README.md: ''}
  miss: {files: {draft/config.json: {model_type: llama}, draft/pytorch_model.bin: weights}}
draft-mismatch:
  given: platform=cuda
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --spec-model ./draft --spec-tokens 3
  files: {draft/config.json: {architectures: [LlamaForCausalLM], model_type: llama, vocab_size: 32000}}
  miss: {files: {draft/config.json: {architectures: [LlamaForCausalLM], model_type: llama, vocab_size: 49152}}}
draft-missing:
  given: platform=cuda
  script: vllm serve some/model --spec-method eagle3 --spec-tokens 3
  miss: {script: [eagle3, eagle3 --spec-model some/draft]}
parser-plugin:
  given: platform=cuda
  script: vllm serve some/model --reasoning-parser mine --reasoning-parser-plugin mine.py
  miss: {files: {mine.py: ''}}
tokenizer-files:
  given: platform=cuda
  script: vllm serve some/model --tokenizer ./words
  miss: {files: {words/tokenizer.json: {}}}
