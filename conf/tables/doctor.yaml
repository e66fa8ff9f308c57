# What `launch doctor` knows of packages and toolchains. Package names are patterns for a whole name, as
# pip normalises it.

# Packages that an engine imports when they are there, though it may not require them.
imported_if_present: |-
  torch|torch-npu|torchvision|torchaudio|torchao|transformers|accelerate|peft|timm|flash-attn|xformers
  |flashinfer-python|bitsandbytes|cache-dit|yunchang|lmcache

# Packages with CUDA code. Without an NVIDIA GPU, nothing misses them.
cuda_only: |-
  nvidia-.*|cuda-.*|cupy.*|.*-cu1\d|triton|flashinfer.*|flash-attn.*|fa\d.*|xformers|tilelang|quack-kernels|nvtx
  |pynvvideocodec|torchcodec|fastsafetensors|instanttensor|tokenspeed.*|humming-kernels|deep-.*

# Tools for building, which an installed engine does not run.
build_only: pip|wheel|cmake|pybind11|setuptools-scm|.*-stubs|types-.*

# Packages that vLLM-Omni requires, but imports only in the code of a few models.
for_one_model: openai-whisper|s3tokenizer|cosmos-guardrail

# Plugins whose pins are meant to win over those of their host.
plugins: vllm-ascend

# Packages that compile CUDA source with nvcc at start-up.
run_nvcc: [vllm, flashinfer-python, deep-gemm]

# The first CUDA toolkit for a compute capability.
first_cuda: {8.0: "11.0", 8.6: "11.1", 8.9: "11.8", 9.0: "11.8", 10.0: "12.8", 10.3: "12.9", 11.0: "13.0", 12.0: "12.8", 12.1: "12.9"}

# The folders of CANN's opp/built-in/op_impl/ai_core/tbe/kernel that serve each Ascend series.
cann_kernels:
  310B: [ascend310b]
  310P: [ascend310p]
  "910": [ascend910]
  A2: [ascend910b]
  A3: [ascend910_93]
  A5: [ascend950, ascend910_95]
