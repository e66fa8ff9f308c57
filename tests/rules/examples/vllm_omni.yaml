omni-axis-ignored:
  script: vllm serve Qwen/Qwen-Image --omni -dp 2
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [-dp 2, -dp 1]}
omni-bundled-devices:
  script: vllm serve Qwen/Qwen2.5-Omni-7B --omni
  given: platform=cuda platform.devices=1 versions.vllm_omni=0.30.0
  miss: {given: [platform.devices=1, platform.devices=2]}
omni-cannot-plan/nodes:
  given: platform=cuda model=qwen3-omni platform.nodes=2
  miss: {given: [platform.nodes=2, platform.nodes=1]}
omni-cannot-plan/older-form:
  given: model=qwen3-omni platform=npu 'versions.vllm='"'"'0.14.0'"'"''
  miss: {given: ['''versions.vllm=''"''"''0.14.0''"''"''''', '']}
omni-cannot-plan/rehearsal:
  request: {rehearse: true}
  given: model=flux platform=cuda backend=vllm-omni
  miss: {given: [backend=vllm-omni, '']}
omni-cannot-plan/rehearsal-of-other-family:
  given: platform=cuda model=smollm2 backend=vllm-omni rehearse=true
  miss: {given: [rehearse=true, rehearse=false]}
omni-cfg-idle:
  given: model=qwen-image workload=serve parallel.cfg=2 platform=npu
  miss: {given: [parallel.cfg=2, parallel.cfg=1]}
omni-diffusion-degrees:
  script: vllm serve Tongyi-MAI/Z-Image-Turbo --omni -tp 4
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [-tp 4, -tp 2]}
omni-diffusion-feature/cache-name:
  script: vllm serve Qwen/Qwen-Image --omni --cache-backend cache-dit
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --cache-backend cache-dit', '']}
omni-diffusion-feature/steps-family:
  script: vllm serve black-forest-labs/FLUX.1-dev --omni --step-execution
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --step-execution', '']}
omni-diffusion-feature/steps-with-cache:
  script: vllm serve Qwen/Qwen-Image --omni --step-execution --cache-backend cache_dit
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [cache_dit, none]}
omni-diffusion-feature/tea-cache:
  script: vllm serve black-forest-labs/FLUX.1-dev --omni --cache-backend tea_cache
  given: platform=cuda versions.vllm_omni=0.18.0
  miss: {given: versions.vllm_omni=0.20.0}
omni-flag-refused:
  script: vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --hsdp-shard-size 2
  given: platform=cuda
  miss: {script: [' --hsdp-shard-size 2', '']}
omni-full-compile:
  script: vllm serve Qwen/Qwen-Image --diffusion-compile-granularity full --usp 2 --omni
  given: platform=cuda versions.vllm_omni=0.27.0rc1
  miss: {script: [--usp 2, --usp 1]}
omni-hsdp-fp8:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp -q fp8
  given: platform=cuda versions.vllm_omni=0.22.0
  miss: {given: versions.vllm_omni=0.23.0rc1}
omni-hsdp-fp8-layout:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp -q fp8
  given: platform=cuda versions.vllm_omni=0.26.0
  miss: {given: versions.vllm_omni=0.27.0rc1}
omni-hsdp/family:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp
  given: platform=cuda versions.vllm_omni=0.18.0
  miss: {given: versions.vllm_omni=0.20.0}
omni-hsdp/no-size:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --use-hsdp', '']}
omni-hsdp/other-axis:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp -tp 2
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [-tp 2, -tp 1]}
omni-hsdp/sizes:
  script: vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --deploy-config d.yaml --omni --use-hsdp --hsdp-shard-size 2 --usp 4
  given: platform=cuda versions.vllm_omni=0.24.0 versions.transformers=4.50.3
  miss: {script: [--hsdp-shard-size 2, --hsdp-shard-size 4]}
omni-memory-shares:
  script: "cat > d.yaml <<'END'\n{\"stages\": []}\nEND\nvllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --deploy-config d.yaml"
  given: platform=cuda
  miss: {script: [' --deploy-config d.yaml', '']}
omni-no-talker:
  script: vllm serve Qwen/Qwen3-Omni-30B-A3B-Thinking --omni
  given: platform=cuda versions.vllm_omni=0.22.0
  miss: {given: versions.vllm_omni=0.23.0rc1}
omni-npu-hunyuan-import:
  script: vllm serve tencent/HunyuanImage-3.0-Instruct --omni
  given: platform=npu versions.vllm_omni=0.25.0rc1
  miss: {given: versions.vllm_omni=0.26.0}
omni-npu-ring:
  script: vllm serve Qwen/Qwen-Image --omni --ring 2
  given: platform=npu versions.vllm_omni=0.30.0
  miss: {script: [--ring 2, --ring 1]}
omni-npu-ulysses-contiguous:
  given: model=qwen-image platform=npu backend=vllm-omni parallel=usp2 versions.vllm_omni=0.11.0rc1
  miss: {given: versions.vllm_omni=0.12.0rc1}
omni-npu-ulysses-early:
  script: vllm serve Qwen/Qwen-Image --omni --usp 2
  given: platform=npu versions.vllm_omni=0.12.0rc1
  miss: {script: [--usp 2, --usp 1]}
omni-offload-cache-dit:
  script: vllm serve Qwen/Qwen-Image --omni --enable-layerwise-offload --cache-backend cache_dit
  given: platform=cuda versions.vllm_omni=0.16.0
  miss: {given: versions.vllm_omni=0.18.0}
omni-offload-fp8:
  script: vllm serve Qwen/Qwen-Image --omni --enable-cpu-offload --quantization fp8
  given: platform=cuda versions.vllm_omni=0.16.0
  miss: {given: versions.vllm_omni=0.18.0}
omni-realtime:
  script: vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni
  given: platform=cuda versions.vllm_omni=0.24.0
  miss: {given: versions.vllm_omni=0.23.0rc1}
omni-setting-unused:
  script: "cat > d.yaml <<'END'\n{\"stages\": [{\"stage_id\": 1, \"gpu_memory_utilization\": 0.5}]}\nEND\nvllm serve Qwen/Qwen-Image --omni --deploy-config d.yaml"
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --deploy-config d.yaml', '']}
omni-stage-devices:
  given: platform=cuda model=qwen3-omni stages.thinker.devices=0,1
  miss: {given: ['stages.thinker.devices=0,1', '']}
omni-stage-heads:
  script: 'vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --stage-overrides ''{"0": {"devices": "2,3,4", "tensor_parallel_size": 3}}'''
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --stage-overrides ''{"0": {"devices": "2,3,4", "tensor_parallel_size": 3}}''', '']}
omni-stage-id:
  script: 'vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --stage-overrides ''{"3": {"devices": "0"}}'''
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --stage-overrides ''{"3": {"devices": "0"}}''', '']}
omni-stage-key:
  script: 'vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --stage-overrides ''{"0": {"max_num_seq": 4}}'''
  given: platform=cuda versions.vllm_omni=0.24.0
  miss: {script: [' --stage-overrides ''{"0": {"max_num_seq": 4}}''', '']}
omni-stage-shadowed:
  script: "cat > d.yaml <<'END'\nbase_config: /site/vllm_omni/deploy/qwen3_omni_moe.yaml\nstages: [{stage_id: 1, devices: '5'}]\nEND\nvllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --deploy-config d.yaml"
  given: platform=npu
  miss: {script: [' --deploy-config d.yaml', '']}
omni-stage-value:
  script: 'vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni --stage-overrides ''{"0": {"devices": [0]}}'''
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --stage-overrides ''{"0": {"devices": [0]}}''', '']}
omni-stage-visible:
  script: CUDA_VISIBLE_DEVICES=5 vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni
  given: platform=cuda versions.vllm_omni=0.30.0
  miss: {script: [' --omni', '']}
omni-teacache-ulysses:
  script: vllm serve Qwen/Qwen-Image --omni --cache-backend tea_cache --usp 2
  given: platform=cuda versions.vllm_omni=0.18.0rc1
  miss: {script: [--usp 2, --usp 1]}
omni-too-few-devices:
  script: vllm serve Qwen/Qwen-Image --omni --use-hsdp --hsdp-shard-size 16
  given: platform=cuda
  miss: {script: [--hsdp-shard-size 16, --hsdp-shard-size 8]}
served-picture:
  given: model=flux platform=cuda workload=serve
  miss: {given: [workload=serve, '']}
vllm-omni-mismatch:
  given: model=qwen3-omni platform=cuda 'versions.vllm='"'"'0.25.1'"'"'' 'versions.vllm_omni='"'"'0.24.0'"'"''
  miss: {given: ['''versions.vllm_omni=''"''"''0.24.0''"''"''''', '']}
