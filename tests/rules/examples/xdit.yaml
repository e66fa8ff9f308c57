xdit-cfg/above-two:
  given: platform=cuda model=sd3 parallel.cfg=4
  miss: {given: [parallel.cfg=4, parallel.cfg=2]}
xdit-cfg/flux:
  script: torchrun examples/flux_example.py --model black-forest-labs/FLUX.1-dev --use_cfg_parallel
  given: platform=cuda
  miss: {script: [--use_cfg_parallel, --ulysses_degree 1]}
xdit-diffusers/apply-rope:
  script: xdit --model FLUX.1-dev
  given: platform=cuda versions.xfuser=0.3 versions.diffusers=0.35.2
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/below-0.30:
  script: xdit
  given: platform=cuda versions.xfuser=0.3 versions.diffusers=0.29.0
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/below-0.30.3:
  script: torchrun mine.py --ulysses_degree 2
  given: platform=cuda versions.xfuser=0.4.5 versions.diffusers=0.30.1
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/below-0.33:
  script: torchrun examples/flux_example.py --pipefusion_parallel_degree 2
  given: platform=cuda versions.xfuser=0.6.0 versions.diffusers=0.32.2
  miss: {given: versions.diffusers=0.43.0}
xdit-diffusers/flux-attention:
  script: xdit --model black-forest-labs/FLUX.1-dev 2
  given: platform=cuda versions.xfuser=0.4.3 versions.diffusers=0.35.2
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/flux-import:
  script: xdit --model FLUX.1-dev --prompt a
  given: platform=cuda versions.xfuser=0.5.0 versions.diffusers=0.34.0
  miss: {given: versions.diffusers=0.35.2}
xdit-diffusers/flux-latents:
  script: xdit --model black-forest-labs/FLUX.1-dev --
  given: platform=cuda versions.xfuser=0.4.0 versions.diffusers=0.32.2
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/flux-single-processor:
  script: xdit --model black-forest-labs/FLUX.1-dev --
  given: platform=cuda versions.xfuser=0.4.1 versions.diffusers=0.30.3
  miss: {given: versions.xfuser=0.7.0}
xdit-diffusers/flux-unregistered:
  script: torchrun examples/flux_example.py --model black-forest-labs/FLUX.1-dev --ring_degree 2
  given: platform=cuda 'versions.xfuser='"'"'0.4.5'"'"'' 'versions.diffusers='"'"'0.34.0'"'"''
  miss: {script: [--ring_degree 2, --ring_degree 1]}
xdit-flag-conflict/dataset-batch:
  script: xdit --dataset_path prompts.csv
  given: platform=cuda
  miss: {script: [' --dataset_path prompts.csv', '']}
xdit-flag-conflict/fast-attention:
  script: torchrun --nproc_per_node 2 examples/flux_example.py --model black-forest-labs/FLUX.1-dev --ulysses_degree 2 --use_fast_attn
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [ulysses_degree, data_parallel_degree]}
xdit-flag-conflict/hybrid-schedule:
  script: xdit --model FLUX.1-dev --prompt a --use_hybrid_attn_schedule
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [--use, --hybrid_attn_low_precision_backend sage --use]}
xdit-flag-conflict/hybrid-schedule-backend:
  script: xdit --model FLUX.1-dev --prompt a --use_hybrid_attn_schedule --attention_backend sdpa
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [' --attention_backend sdpa', '']}
xdit-flag-conflict/int8-with-fp8:
  script: xdit --model FLUX.1-dev --prompt a --use_fp8_gemms --use_int8_gemms
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [' --use_int8_gemms', '']}
xdit-flag-conflict/low-memory-offload:
  script: xdit --model FLUX.1-dev --prompt a --group_offload_low_cpu_mem
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [--group, --enable_group_cpu_offload --group]}
xdit-flag-conflict/unpaired-negatives:
  script: torchrun examples/sd3_example.py --model stabilityai/stable-diffusion-3-medium-diffusers --prompt a --negative_prompt not quoted
  given: platform=cuda
  miss: {script: [' --negative_prompt not', '']}
xdit-flag-value:
  script: torchrun examples/flux_usp_example.py --pipefusion_parallel_degree 2 --attention_backend 1e9
  given: platform=cuda
  miss: {script: [' --attention_backend 1e9', '']}
xdit-flux-pipefusion-cache:
  script: torchrun examples/flux_example.py --model black-forest-labs/FLUX.1-dev --pipefusion_parallel_degree 2
  given: platform=cuda 'versions.xfuser='"'"'0.4.5'"'"''
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-heads:
  script: xdit --model Wan2.1-T2V --ulysses_degree 3
  given: platform=cuda
  miss: {script: [--ulysses_degree 3, --ulysses_degree 1]}
xdit-kernel/default-without-ring:
  given: platform=cuda backend=xdit model=flux parallel=ring2 engine.dtype=float32
  miss: {given: [engine.dtype=float32, '']}
xdit-kernel/fp4:
  script: xdit --model FLUX.1-dev --use_fp4_gemms
  given: platform=cuda versions.xfuser=0.4.3.post3
  miss: {script: [' --use_fp4_gemms', '']}
xdit-kernel/named-without-ring:
  script: xdit --ring_degree 2 --attention_backend SDPA
  given: platform=cuda
  miss: {script: [--ring_degree 2, --ring_degree 1]}
xdit-model-axis:
  script: torchrun examples/flux_usp_example.py --pipefusion_parallel_degree 2
  given: platform=cuda
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-negative-prompt:
  given: platform=cuda backend=xdit model=flux parallel=usp2 negative_prompt=blurred
  miss: {given: [negative_prompt=blurred, '']}
xdit-npu-pipefusion:
  script: torchrun examples/sd3_example.py --pipefusion_parallel_degree 2
  given: platform=npu
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-npu-release/no-npu:
  request: {prompts: [a, b, c]}
  given: model=sd3 parallel=tp2_dp2 platform=npu 'versions.xfuser='"'"'0.4.4'"'"''
  miss: {given: ['''versions.xfuser=''"''"''0.4.4''"''"''''', '']}
xdit-npu-release/no-sequence-split:
  script: torchrun examples/sd3_example.py --ulysses_degree 2
  given: platform=npu 'versions.xfuser='"'"'0.4.5'"'"''
  miss: {script: [--ulysses_degree 2, --ulysses_degree 1]}
xdit-platform/cpu:
  script: xdit --model FLUX.1-dev --prompt a
  given: platform=cpu
  miss: {given: platform=cuda}
xdit-platform/example-on-npu:
  script: torchrun --nproc_per_node 2 examples/flux_example.py --model black-forest-labs/FLUX.1-dev --ulysses_degree 2
  given: platform=npu
  miss: {script: [examples/flux_example.py, mine.py]}
xdit-platform/runner-on-npu:
  script: xdit --model FLUX.1-dev --prompt a
  given: platform=npu
  miss: {given: platform=cuda}
xdit-process-count:
  script: torchrun mine.py --ulysses_degree 2
  given: platform=cuda
  miss: {script: [--ulysses_degree 2, --ulysses_degree 1]}
xdit-prompts:
  script: torchrun examples/flux_example.py --data_parallel_degree 2 --prompt dog
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [--data_parallel_degree 2, --data_parallel_degree 1]}
xdit-rows:
  script: torchrun mine.py --model stabilityai/stable-diffusion-3-medium-diffusers --ulysses_degree 3
  given: platform=cuda
  miss: {script: [--ulysses_degree 3, --ulysses_degree 1]}
xdit-runner-cache/dp:
  script: xdit --model FLUX.1-dev --prompt a --cache_method dbcache --data_parallel_degree 2
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [degree 2, degree 1]}
xdit-runner-cache/pipefusion:
  script: xdit --pipefusion_parallel_degree 2 --cache_method fbcache
  given: platform=cuda
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-runner-capability:
  script: xdit --model Qwen-Image --use_cfg_parallel
  given: platform=cuda
  miss: {script: [' --use_cfg_parallel', '']}
xdit-runner-diffusers:
  script: xdit --model Qwen-Image
  given: platform=cuda 'versions.diffusers='"'"'0.35.2'"'"''
  miss: {given: ['''versions.diffusers=''"''"''0.35.2''"''"''''', '']}
xdit-runner-input:
  script: xdit --model FLUX.1-dev
  given: platform=cuda
  miss: {script: [' --model FLUX.1-dev', '']}
xdit-runner-model:
  script: xdit --model Tomorrow-1
  given: platform=cuda
  miss: {script: [' --model Tomorrow-1', '']}
xdit-runner-sharding/offload:
  script: xdit --model FLUX.1-dev --prompt a --ulysses_degree 2 --fully_shard_degree 2 --enable_sequential_cpu_offload
  given: platform=cuda versions.xfuser=0.7.0
  miss: {script: [shard_degree 2, shard_degree 1]}
xdit-runner-sharding/ranks:
  script: xdit --fully_shard_degree 4
  given: platform=cuda
  miss: {script: [' --fully_shard_degree 4', '']}
xdit-sd3-parallel-vae-hang:
  script: torchrun examples/sd3_example.py --model stabilityai/stable-diffusion-3-medium-diffusers --pipefusion_parallel_degree 2 --use_parallel_vae
  given: platform=cuda 'versions.xfuser='"'"'0.3.1'"'"''
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-sd3-pipefusion-cache:
  script: torchrun examples/sd3_example.py --model stabilityai/stable-diffusion-3-medium-diffusers --pipefusion_parallel_degree 2
  given: platform=cuda
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-sd35-medium:
  script: torchrun --nproc_per_node 2 examples/sd3_example.py --model stabilityai/stable-diffusion-3.5-medium --ulysses_degree 2
  given: platform=cuda versions.xfuser=0.4.3
  miss: {given: versions.xfuser=0.4.4}
xdit-stages:
  script: torchrun examples/sd3_example.py --model stabilityai/stable-diffusion-3-medium-diffusers --pipefusion_parallel_degree 7
  given: platform=cuda
  miss: {script: [--pipefusion_parallel_degree 7, --pipefusion_parallel_degree 3]}
xdit-text-split:
  script: torchrun mine.py --ulysses_degree 3 --model black-forest-labs/FLUX.1-dev
  given: platform=cuda
  miss: {script: [--ulysses_degree 3, --ulysses_degree 1]}
xdit-too-old/flux-pipefusion:
  script: torchrun examples/flux_example.py --model black-forest-labs/FLUX.1-dev --pipefusion_parallel_degree 2
  given: platform=cuda 'versions.xfuser='"'"'0.3.2'"'"''
  miss: {script: [--pipefusion_parallel_degree 2, --pipefusion_parallel_degree 1]}
xdit-too-old/no-runner:
  script: xdit --model FLUX.1-dev
  given: platform=cuda versions.xfuser=0.4.2rc1
  miss: {given: versions.xfuser=0.7.0}
xdit-too-old/our-worker:
  given: platform=cuda model=flux backend=xdit versions.xfuser=0.4.4
  miss: {given: versions.xfuser=0.4.5}
xdit-torch-too-old:
  given: platform=cuda model=flux backend=xdit versions.xfuser=0.4.5 versions.torch=2.4.0
  miss: {given: versions.torch=2.5.0}
xdit-tp-idle:
  script: torchrun sd3.py --model stabilityai/stable-diffusion-3-medium-diffusers --tensor_parallel_degree 2
  given: platform=npu versions.xfuser=0.7.0
  miss: {script: [--tensor_parallel_degree 2, --tensor_parallel_degree 1]}
xdit-tp-with-sequence:
  given: platform=cuda model=sd3 parallel=usp2 parallel.tp=2
  miss: {given: [parallel.tp=2, parallel.tp=1]}
xdit-worker-flag:
  given: platform=cuda backend=xdit model=flux +engine.args.use_parallel_vae=true
  miss: {given: [+engine.args.use_parallel_vae=true, '']}
