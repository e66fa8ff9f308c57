# The values of DIFFUSERS_ATTN_BACKEND in diffusers 0.43: the platforms on which each may run, and those on
# which it also exchanges tokens for Ulysses and ring.
native: {runs: [cpu, cuda, npu], splits: [cpu, cuda, npu]}
_native_cudnn: {runs: [cuda], splits: [cuda]}
_native_efficient: {runs: [cuda, npu]}
_native_flash: {runs: [cpu, cuda, npu], splits: [cuda]}
_native_math: {runs: [cpu, cuda, npu]}
_native_npu: {runs: [npu], splits: [npu]}
flex: {runs: [cpu, cuda, npu]}
flash: {runs: [cuda], splits: [cuda]}
flash_varlen: {runs: [cuda]}
_flash_3: {runs: [cuda]}
_flash_varlen_3: {runs: [cuda]}
sage: {runs: [cuda], splits: [cuda]}
sage_varlen: {runs: [cuda]}
_sage_qk_int8_pv_fp8_cuda: {runs: [cuda]}
_sage_qk_int8_pv_fp8_cuda_sm90: {runs: [cuda]}
_sage_qk_int8_pv_fp16_cuda: {runs: [cuda]}
_sage_qk_int8_pv_fp16_triton: {runs: [cuda]}
xformers: {runs: [cuda]}
_native_xla: {runs: []}
# diffusers fetches a kernel from the hub only when its own Python call selects it.
flash_hub: {}
flash_varlen_hub: {}
flash_4_hub: {}
_flash_3_hub: {}
_flash_3_varlen_hub: {}
aiter_fa2_hub: {}
aiter_sage_hub: {}
sage_hub: {}
sage_blackwell_hub: {}
