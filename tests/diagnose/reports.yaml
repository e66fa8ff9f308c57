# Short excerpts of logs from public GitHub issues, by their reporters, with paths shortened. Where only one
# line stands, that is what the issue's title or text quotes. `root` and `kind` are model-labelled.

- source: vllm-project/vllm-ascend/issues/1007
  root: Memory async failed, src loc
  kind: ascend-device-error
  log: |
    ERROR 05-29 20:52:26 worker_base.py:581] Note: ASCEND_LAUNCH_BLOCKING=1 will force ops to run in synchronous mode, resulting in performance degradation. Please unset ASCEND_LAUNCH_BLOCKING in time after debugging.
    ERROR 05-29 20:52:26 worker_base.py:581] [ERROR] 2025-05-29-20:52:26 (PID:1059, Device:0, RankID:-1) ERR00100 PTA call acl api failed.
    ERROR 05-29 20:52:26 worker_base.py:581] EE1001: [PID: 1059] 2025-05-29-20:52:24.655.114 The argument is invalid.Reason: Memory async failed, src loc type=1, dst loc type=1, kind=1 is invalid!
    ERROR 05-29 20:52:26 worker_base.py:581]         TraceBack (most recent call last):
- source: vllm-project/vllm-ascend/issues/167
  root: invalid device=1
  kind: devices-missing
  log: |
    (RayWorkerWrapper pid=118835) ERROR 02-26 09:45:37 worker_base.py:572]         halGetDeviceInfo get device type version failed , ret:4[FUNC:Init][FILE:config_manager.cpp][LINE:61]
    (RayWorkerWrapper pid=118835) ERROR 02-26 09:45:37 worker_base.py:572]         The argument is invalid.Reason: Set visible device failed, invalid device=1, input visible devices:1
    (RayWorkerWrapper pid=118835) ERROR 02-26 09:45:37 worker_base.py:572]         open device 1 failed, runtime result = 107001.[FUNC:ReportCallError][FILE:log_inner.cpp][LINE:161]
- source: vllm-project/vllm-ascend/issues/692
  root: init runtime platform info failed
  kind: cann-init-failed
  log: |
    RuntimeError: SetPrecisionMode:build/CMakeFiles/torch_npu.dir/compiler_depend.ts:155 NPU function error: at_npu::native::AclSetCompileopt(aclCompileOpt::ACL_PRECISION_MODE, precision_mode), error code is 500001
    [ERROR] 2025-04-28-02:50:24 (PID:1439, Device:0, RankID:-1) ERR00100 PTA call acl api failed
    [Error]: The internal ACL of the system is incorrect.
    EH9999: Inner Error!
    EH9999: [PID: 1439] 2025-04-28-02:50:24.965.356 [Init][PlatformInfo]init runtime platform info failed, SocVersion = Ascend910B2[FUNC:ReportInnerError][FILE:log_inner.cpp][LINE:145]
            TraceBack (most recent call last):
           GELib::InnerInitialize failed.[FUNC:Initialize][FILE:gelib.cc][LINE:177]
- source: vllm-project/vllm-ascend/issues/2260
  root: RopeOperation
  kind: ascend-async-trace
  log: |
    (VllmWorker rank=0 pid=13053) ERROR 08-01 03:42:22 [multiproc_executor.py:594]   File "site-packages/torch/_ops.py", line 1116, in __call__
    (VllmWorker rank=0 pid=13053) ERROR 08-01 03:42:22 [multiproc_executor.py:594] RuntimeError: The Inner error is reported as above. The process exits for this inner error, and the current working operator name is RopeOperation.
    (VllmWorker rank=0 pid=13053) ERROR 08-01 03:42:22 [multiproc_executor.py:594] Since the operator is called asynchronously, the stacktrace may be inaccurate.
- source: vllm-project/vllm-ascend/issues/3177
  root: deq_scale
  kind: checkpoint-mismatch
  log: "KeyError: 'layers.0.mlp.gate_up_proj.deq_scale'"
- source: vllm-project/vllm-ascend/issues/2763
  root: "507035"
  kind: ascend-async-trace
  log: "RuntimeError: ACL stream synchronize failed, error code:507035"
- source: vllm-project/vllm/issues/28274
  root: w2_weight
  kind: checkpoint-mismatch
  log: "KeyError: 'layers.0.mlp.experts.w2_weight'"
- source: vllm-project/vllm/issues/14040
  root: Min capability
  kind: number-format
  log: "RuntimeError: ('Quantization scheme is not supported for ', 'the current GPU. Min capability: 80. ', 'Current capability: 75.')"
- source: vllm-project/vllm/issues/35950
  root: too many values
  kind: interface-mismatch
  log: "ValueError: too many values to unpack (expected 2)"
- source: vllm-project/vllm/issues/14720
  root: get_kv_cache_spec
  kind: engine-defect
  missed: with no stack, it reads like a refused setting
  log: "NotImplementedError: Method 'get_kv_cache_spec' is not implemented."
- source: vllm-project/vllm/issues/4682
  root: Loading lora
  kind: adapter-unusable
  log: |2
      File "site-packages/vllm/lora/worker_manager.py", line 162, in _load_lora
        raise RuntimeError(
    RuntimeError: Loading lora /llama3/checkpoint-441 failed

    The above exception was the direct cause of the following exception:
- source: vllm-project/vllm/issues/9280
  root: unsupported LoRA weight
  kind: adapter-unusable
  log: |
    ERROR 10-11 16:03:09 engine.py:157] RuntimeError('Error in model execution: Loading lora /models/Qwen2.5-3B-adapter_otas failed')
    ERROR 10-11 16:03:09 engine.py:157] Traceback (most recent call last):
    ERROR 10-11 16:03:09 engine.py:157]   File "vllm/lora/utils.py", line 113, in parse_fine_tuned_lora_name
    ERROR 10-11 16:03:09 engine.py:157]     raise ValueError(f"{name} is unsupported LoRA weight")
    ERROR 10-11 16:03:09 engine.py:157] ValueError: base_model.model.lm_head.weight is unsupported LoRA weight
- source: vllm-project/vllm/issues/23582
  root: VllmWorker-3 died
  kind: engine-died
  log: |
    (EngineCore_0 pid=268) ERROR 09-05 21:05:39 [multiproc_executor.py:146] Worker proc VllmWorker-3 died unexpectedly, shutting down executor.
    (VllmWorker TP0 pid=401) INFO 09-05 21:05:39 [multiproc_executor.py:520] Parent process exited, terminating worker
    (EngineCore_0 pid=268) ERROR 09-05 21:10:38 [dump_input.py:69] Dumping input data for V1 LLM engine (v0.10.1.1) with config: model='/data/GLM-4.5-AWQ'
- source: rhymes-ai/Aria/issues/24
  root: CUDA out of memory
  kind: device-out-of-memory
  log: |
    (VllmWorkerProcess pid=2421) ERROR 10-14 12:32:47 multiproc_worker_utils.py:233] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.88 GiB.
    (VllmWorkerProcess pid=2421) ERROR 10-14 12:32:47 multiproc_worker_utils.py:233] The above exception was the direct cause of the following exception:
- source: eugr/spark-vllm-docker/issues/143
  root: only supports sm120
  kind: kernel-missing
  missed: neither line is an exception or logged as an error
  log: |
    This kernel only supports sm120.
    cudaErrorLaunchFailure: unspecified launch failure
- source: vllm-project/vllm-omni/issues/5003
  root: local rank 1 is out of bounds
  kind: devices-missing
  log: "AssertionError: DP adjusted local rank 1 is out of bounds for 1 devices."
- source: vllm-project/vllm-omni/issues/217
  root: positional argument
  kind: setting-refused
  log: "ValueError: With `vllm serve`, you should provide the model as a positional argument or in a config file instead of via the `--model` option."
- source: vllm-project/vllm-omni/issues/917
  root: No tokenizer file
  kind: tokenizer-unusable
  log: "ValueError: No tokenizer file found in directory"
- source: vllm-project/vllm-omni/issues/2662
  root: Unknown distributed executor backend
  kind: setting-refused
  log: |
    ValueError: Unknown distributed executor backend: None
    (APIServer pid=368)   File "vllm_omni/diffusion/stage_diffusion_proc.py", line 653, in _perform_diffusion_handshake
    (APIServer pid=368) RuntimeError: StageDiffusionProc died during handshake (exit code 1)
- source: xdit-project/xDiT/issues/600
  root: split_with_sizes
  kind: shape-mismatch
  log: "RuntimeError: split_with_sizes expects split_sizes to sum exactly to 4352 (input tensor's size at dimension 2), but got split_sizes=[256, 2048]"
- source: xdit-project/xDiT/issues/552
  root: FluxAttention
  kind: interface-mismatch
  log: |
    [rank1]:   File "xfuser/model_executor/models/transformers/base_transformer.py", line 39, in __init__
    [rank1]: ValueError: Layer class FluxAttention is not supported by xFuser
- source: xdit-project/xDiT/issues/547
  root: window_size_left
  kind: interface-mismatch
  log: "TypeError: _flash_attn_forward() got an unexpected keyword argument 'window_size_left'"
- source: Tencent-Hunyuan/HunyuanVideo/issues/285
  root: requires xfuser package
  kind: package-unusable
  log: |
    > Traceback (most recent call last):
    >   File "HunyuanVideo/hyvideo/inference.py", line 158, in from_pretrained
    >     assert xfuser is not None, \
    > AssertionError: Ulysses Attention and Ring Attention requires xfuser package.
