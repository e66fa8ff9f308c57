# Each JSON file here holds the numbers of a model's config that the checks read, for these hub ids.
# A folder on another machine, or a name without an owner, matches by its last part.
deepseek-r1: [deepseek-ai/DeepSeek-R1, deepseek-ai/DeepSeek-R1-0528, deepseek-ai/DeepSeek-V3,
              deepseek-ai/DeepSeek-V3-0324, deepseek-ai/DeepSeek-V3.1]
deepseek-r1-w8a8: [vllm-ascend/DeepSeek-R1-W8A8, vllm-ascend/DeepSeek-R1-0528-W8A8, vllm-ascend/DeepSeek-V3-W8A8]
deepseek-r1-w4a16: [RedHatAI/DeepSeek-R1-0528-quantized.w4a16]  # the group size of 128 is assumed
qwen2.5-vl-72b: [Qwen/Qwen2.5-VL-72B-Instruct]
qwen2.5-vl-7b: [Qwen/Qwen2.5-VL-7B-Instruct]
qwen3-omni: [Qwen/Qwen3-Omni-30B-A3B-Instruct]
smollm2-135m: [HuggingFaceTB/SmolLM2-135M-Instruct, HuggingFaceTB/SmolLM2-135M]
flux: [black-forest-labs/FLUX.1-dev, black-forest-labs/FLUX.1-Krea-dev, black-forest-labs/FLUX.1-Kontext-dev]
flux-schnell: [black-forest-labs/FLUX.1-schnell]
qwen-image: [Qwen/Qwen-Image, Qwen/Qwen-Image-2512, Qwen/Qwen-Image-Edit, Qwen/Qwen-Image-Edit-2509,
             Qwen/Qwen-Image-Edit-2511, Qwen/Qwen-Image-Layered]
sd3-medium: [stabilityai/stable-diffusion-3-medium-diffusers]
sd3.5-medium: [stabilityai/stable-diffusion-3.5-medium]
sd3.5-large: [stabilityai/stable-diffusion-3.5-large, stabilityai/stable-diffusion-3.5-large-turbo, SD3.5]
flux2: [black-forest-labs/FLUX.2-dev]
wan2.2-t2v: [Wan-AI/Wan2.2-T2V-A14B-Diffusers]
wan2.2-i2v: [Wan-AI/Wan2.2-I2V-A14B-Diffusers]
wan2.2-ti2v: [Wan-AI/Wan2.2-TI2V-5B-Diffusers]
