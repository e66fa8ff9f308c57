# What `launch diagnose` knows. The first entry whose pattern is found in a line decides, so the
# particular come before the general. Patterns see a line without its rank, time and level,
# and their own line ends are dropped. An error that none of them names gets the advice of its broad kind,
# from failure_kinds.yaml.
#
# role      cause (the default); symptom: follows from another error, if the log has one; pointer: says
#           where to look; wrapper: only says "see above"; hint: not an error, but explains one;
#           harmless: never shown
# cues      lower-case text that finds the line, where it is neither an exception nor logged as an error
# rule      the rule that refuses or warns of this before the launch
# net       what finds this sooner than a real run: deep, doctor or rehearsal
# variants  other advice for a `phase` (failure_phases.yaml), or where the pattern `context` is found in
#           the message or its stack. The first that fits decides
# additions a sentence more for the fix, by a pattern for the message or its stack
# examples  lines that the tests expect this entry to name

# ---- Noise and signals

- code: harmless
  role: harmless
  pattern: |-
    ^(KeyboardInterrupt|SystemExit|GeneratorExit|asyncio\.\S*CancelledError)|SignalException
    |Unable to register cu\w+ factory|pip's dependency resolver|Failed to import Triton kernels
    |Cannot use FA version|Error retrieving safetensors|^Exception raised from |^frame #\d
    |^For debugging consider|^Compile with `TORCH_USE|^CUDA kernel errors might|^Search for `cuda
  examples: ["torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15"]

- code: rank-killed
  pattern: |-
    (?i:exit ?code:? |status[ =])(-9|137)\b|(^|\d )Killed(\s|$)|task \d+: Killed|signal SIGKILL|oom[-_]kill|OOMKilled
    |due to the node running low on memory|Out of memory: Killed|\d 已杀死
  cues: [kill, 已杀死, "exitcode: -9"]
  message: a process was killed with SIGKILL, most often because the host ran out of memory
  fix: Look for "Out of memory" in `dmesg`. Raise the job's or container's memory limit, since every rank loads its weights through host memory.
  examples: ["E1225 10:00:01.5 77 torch/distributed/elastic/multiprocessing/api.py:986] failed (exitcode: -9) local_rank: 1 (pid: 80) of binary: python", "run.sh: line 3:  4242 Killed    vllm serve m", "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0"]

- code: shared-memory-full
  pattern: (?i)exit ?code:? -7\b|\bBus error|(shared memory|/dev/shm).{0,120}(No space left|out of)|(creating|attaching to) shared memory segment|insufficient space in /dev/shm
  cues: [bus error, segment, "exitcode: -7"]
  message: shared memory ran out; a container has only 64 MiB unless told otherwise
  fix: Start the container with --ipc=host or --shm-size=16g, or raise kubernetes.shared_memory. Remove what killed runs left in /dev/shm.
  examples: ["Bus error (core dumped)", "Error while creating shared memory segment /dev/shm/nccl-x (size 9637888)"]

- code: rank-crashed
  pattern: (?i:exit ?code:? )-(11|4|8)\b|Segmentation fault|Segfault encountered|Illegal instruction|signal SIGSEGV
  cues: [segment, segfault, illegal instruction, "exitcode: -"]
  message: a process crashed in native code
  fix: Run `launch doctor`, because packages built for another torch, driver or processor do this. Run again with PYTHONFAULTHANDLER=1 for a Python stack.
  overrides: [+env.PYTHONFAULTHANDLER=1]
  examples: ["Fatal Python error: Segmentation fault"]

- code: command-not-started
  pattern: '\b(vllm|vllm-omni|xdit|torchrun|python3?|docker): (command not found|not found|未找到命令)|: bad interpreter'
  cues: [not found, 未找到命令, bad interpreter]
  message: the command never started
  fix: Activate the engine's environment. If the message shows ^M or \r, save the script with Unix line ends.
  examples: ["serve.sh: line 3: vllm: command not found", "bash: ./a.sh: /bin/bash^M: bad interpreter: No such file or directory"]

- code: container-not-started
  pattern: Error response from daemon|pyxis. (container start failed|failed to import)|FATAL. +(While|could not open image|container creation failed|.{0,80}executable file not found)
  cues: [response from daemon, pyxis, "fatal:"]
  message: the container never started
  fix: Mend what the runtime names. "could not select device driver" means that the NVIDIA Container Toolkit is missing.
  examples:
    - 'docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]].'
    - "slurmstepd: error: pyxis: failed to import docker image: a/b:1"

- code: rank-signalled
  role: symptom
  pattern: failed \(exitcode. -\d+\)|^terminate called without
  cues: ["exitcode: -", terminate called]
  message: a rank was ended by a signal
  fix: Signal 6 is an abort, whose reason stands just above. Signal 15 came from outside, such as a scheduler or a closed terminal.
  examples: ["failed (exitcode: -6) local_rank: 0 (pid: 9) of binary: python"]

# ---- Known defects

- code: dcp-head-dim-crash
  pattern: got multiple values for (keyword )?argument 'HEAD_DIM'
  message: vLLM 0.11.0 crashes with decode context parallelism on FlashMLA, and once patched serves gibberish under full CUDA graphs
  fix: Upgrade to vLLM 0.11.1 or later, or turn dcp off.
  rule: dcp-flashmla-crash
  overrides: [parallel.dcp=1]
  source: https://github.com/vllm-project/vllm/pull/26509
  examples: ["TypeError: dynamic_func() got multiple values for argument 'HEAD_DIM'"]

- code: torch-without-cuda
  pattern: Torch not compiled with CUDA enabled
  message: the engine asked for CUDA, which this torch lacks
  fix: On NVIDIA, install a CUDA build of torch. On Ascend, xfuser needs 0.4.5 or later (0.5.0 for Ulysses and ring), and the `xdit` command never works, so use backend=xdit.
  rule: cpu-only-build
  source: https://github.com/xdit-project/xDiT/pull/566
  examples: ["AssertionError: Torch not compiled with CUDA enabled"]

- code: process-count
  pattern: (?i)parallel_world_size \d+ must be equal|world_size \(?\d+\)? (is not equal|is less than|must be)|dit_parallel_size.{0,40}must
  message: the number of processes is not the product of the parallel degrees
  fix: Set --nproc_per_node times the nodes to that product. `launch` derives it.
  rule: xdit-process-count
  examples: ["AssertionError: parallel_world_size 4 must be equal to dit_parallel_size 8"]

- code: not-contiguous
  pattern: Tensors? must be contiguous
  message: a collective was given a tensor that is not contiguous, which HCCL refuses (ERR02002)
  fix: For Ulysses under vLLM-Omni, upgrade to 0.14.0 or later, or use the diffusers backend.
  rule: omni-npu-ulysses-contiguous
  examples: ["RuntimeError: Tensors must be contiguous"]

- code: ascend-image-batch
  pattern: \[\d+, ?(\d+)\].{0,40}can ?not broadcast to.{0,40}\[\d+, ?\1\]
  cues: [broadcast]
  message: image embeddings and their placeholders differ in number, as under concurrent image requests before vllm-ascend 0.11.0rc3
  fix: Upgrade vllm-ascend to 0.11.0rc3 or later. `workload=bench bench.images=1` tries that load.
  rule: ascend-image-load-crash
  source: https://github.com/vllm-project/vllm-ascend/issues/4430
  examples: ["[ERROR] OP(71,python):2025-11-25-09:00:00.1 [index_put.cpp:88] value shape [5041, 8192] can not broadcast to [5042, 8192]"]

- code: ascend-index-put
  role: symptom
  pattern: aclnnIndexPutImpl
  message: an indexed write failed on the NPU, and the Python stack is not where it happened. Before vllm-ascend 0.11.0rc3, concurrent image requests do this
  fix: Upgrade vllm-ascend to 0.11.0rc3 or later. The cause is in the device log, so run `launch diagnose` on the newest file in ~/ascend/log/debug/plog.
  rule: ascend-image-load-crash
  source: https://github.com/vllm-project/vllm-ascend/issues/4430
  examples: ["RuntimeError: The Inner error is reported as above. The process exits for this inner error, and the current working operator name is aclnnIndexPutImpl."]

- code: omni-realtime-shape
  pattern: expanded size of the tensor \(\d+\) must match the existing size \(0\)
  message: a stage was given no positions for its tokens, as Qwen3-Omni's talker is under /v1/realtime with async_chunk
  fix: Use /v1/chat/completions. With async_chunk off, /v1/realtime hangs after the text instead.
  rule: omni-realtime
  source: https://github.com/vllm-project/vllm-omni/issues/5234
  examples: ["RuntimeError: The expanded size of the tensor (74) must match the existing size (0) at non-singleton dimension 1."]

# ---- Memory

- code: kv-cache-too-small
  pattern: larger than the (available KV cache|maximum number of tokens that can be stored)|No available memory for the cache blocks
  message: the weights leave too little memory for the KV cache
  fix: Lower engine.max_model_len, raise engine.memory_fraction, or split the model further. `launch layouts` lists what fits.
  rule: memory-context
  examples: ["ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"]

- code: device-occupied
  pattern: Free memory on device.{0,80}is less than desired|Available memory on node.{0,80}less than|Error in memory profiling|devices? (is/are|is|are) busy or unavailable
  message: less memory is free than the engine was told to take
  fix: Stop what else uses the device (`launch doctor` shows the free memory), or lower engine.memory_fraction.
  rule: memory-in-use
  examples: ["ValueError: Free memory on device (10.5/79.1 GiB) on startup is less than desired GPU memory utilization (0.9, 71.2 GiB)."]

- code: host-out-of-memory
  pattern: DefaultCPUAllocator|^MemoryError|Cannot allocate memory|std::bad_alloc
  message: the host ran out of memory
  fix: Raise the job's or container's memory limit, or start fewer ranks on this node.
  variants:
  - phase: loading
    message: the host ran out of memory while the weights were loaded
    fix: Raise the job's or container's memory limit, or start fewer ranks on this node, since each reads the weights through host memory. Drop --safetensors-load-strategy eager and any offloading.
    rule: memory-host
  - phase: serving
    message: the host ran out of memory while serving
    fix: Raise the job's or container's memory limit, or shrink what is kept on the host, such as --mm-processor-cache-gb and an offloaded KV cache. Send fewer or smaller pictures and videos at once.
  examples: ["RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. DefaultCPUAllocator: can't allocate memory"]

- code: device-out-of-memory
  pattern: (?i)out of memory|OutOfMemoryError|CUBLAS_STATUS_ALLOC_FAILED|\bEL0004\b|error code is 207001
  cues: [el000]
  message: a device ran out of memory
  fix: Split the model further (`launch layouts` lists what fits). For a served model lower engine.memory_fraction or the batch limits; for pictures lower the size or set engine.offload=model.
  rule: memory-weights
  variants:
  - phase: loading
    context: &diffusion xfuser|diffusers|/diffusion/|cache_dit
    message: a device ran out of memory while the pipeline was loaded
    fix: Keep idle parts on the host, or split the weights with tp. Ulysses, ring, cfg and dp copy the whole pipeline to every device. `launch layouts` lists what fits.
    overrides: [engine.offload=model]
    rule: memory-pipeline
  - context: (?i)(autoencoder|vae)\w*\.py
    message: a device ran out of memory in the VAE
    fix: Turn on the VAE's tiling (--vae-use-tiling in vLLM-Omni, --enable_tiling in xDiT), or lower the size or the number of frames.
    rule: memory-pipeline
  - context: *diffusion
    message: a device ran out of memory while generating
    fix: Lower the size, the number of frames or the batch, split the sequence with parallel.ulysses, or keep idle parts on the host.
    overrides: [engine.offload=model]
    rule: memory-pipeline
  - phase: loading
    message: a device ran out of memory while the weights were loaded
    fix: Split the model further (`launch layouts` lists what fits), use a quantised checkpoint, or stop what else uses the device. A lower engine.memory_fraction or context does not help here.
    rule: memory-weights
  - phase: profiling
    message: the weights fit, but a device ran out of memory in the trial batch or for the KV cache
    fix: Lower --max-num-batched-tokens and --max-num-seqs, and --limit-mm-per-prompt for a model that takes pictures. If the stack is in the KV cache, lower engine.memory_fraction.
    rule: memory-tight
  - phase: capturing
    message: a device ran out of memory while warming up and capturing graphs, after the KV cache took its share
    fix: Lower engine.memory_fraction by 0.05, or lower --max-num-seqs, which also captures fewer sizes. Without graphs it needs less, and is slower.
    overrides: [engine.cudagraph_mode=NONE]
    rule: memory-fraction
  - phase: serving
    message: a device ran out of memory while serving, since real requests needed more than the trial batch
    fix: Lower engine.memory_fraction by 0.05 to leave room, or lower --max-num-batched-tokens. Prompt log-probabilities, large pictures and other processes on the device also take memory that was not planned.
    rule: memory-fraction
  additions:
    \bNPU\b|_npu|ascend|EL0004|207001: On Ascend, HCCL's buffers lie outside the engine's share, so lower a large HCCL_BUFFSIZE, and keep PYTORCH_NPU_ALLOC_CONF=expandable_segments:True.
  examples: ["torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.", "RuntimeError: NPU out of memory. Tried to allocate 898.00 MiB"]

- code: disk-full
  pattern: No space left on device|Disk quota exceeded
  message: a disk is full
  fix: Free some space, or move the weights with HF_HOME and the runs with --output. `launch doctor` shows both.
  examples: ["OSError: [Errno 28] No space left on device"]

- code: process-limit
  pattern: Too many open files|can't start new thread|pthread_create failed
  message: the limit of open files or threads was reached
  fix: Raise `ulimit -n` and `ulimit -u`, or the container's limits.
  examples: ["OSError: [Errno 24] Too many open files"]

# ---- Weights

- code: weights-gated
  pattern: (?i)gated ?repo|Access to model \S+ is restricted|not in the authorized list
  message: the model is gated, and no token with access was sent
  fix: Accept the licence on the model's page, then run `hf auth login` or set HF_TOKEN.
  examples: ["huggingface_hub.errors.GatedRepoError: 401 Client Error."]

- code: hub-unreachable
  pattern: (?i)couldn't connect to '?http|LocalEntryNotFoundError|OfflineModeIsEnabled|host='(huggingface\.co|hf-mirror|\S*modelscope)|not cached locally|Cannot find an appropriate cached snapshot
  message: the weights are not in the cache, and the hub cannot be reached
  fix: Download them where there is a network and set model.path to the folder, or set HF_ENDPOINT to a mirror. Check HF_HUB_OFFLINE.
  examples: ["OSError: We couldn't connect to 'https://huggingface.co' to load the files"]

- code: weights-missing
  pattern: |-
    RepositoryNotFoundError|is not a local folder and is not a valid|Repo id must|Invalid repository ID
    |does not appear to have a file named|[Nn]o file named|Cannot find any model weights
    |No such file or directory.{0,300}(\.safetensors|config\.json|model_index\.json)
  message: the model or one of its files was not found
  fix: Check model.path. A folder must be whole and have the same path on every node and in the container. A ModelScope id needs VLLM_USE_MODELSCOPE=True.
  examples: ["huggingface_hub.errors.HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/models/x'."]

- code: weights-damaged
  pattern: SafetensorError|Error while deserializing header|PytorchStreamReader failed|invalid load key|Unable to load weights from
  message: a weights file is cut short, or is only a Git LFS pointer
  fix: Download it again, or run `git lfs pull` in the folder.
  examples: ["safetensors_rust.SafetensorError: Error while deserializing header: header too large"]

- code: remote-code
  pattern: trust[_-]remote[_-]code=True|contains custom code which must be executed
  message: the model brings its own code, which runs only with your consent
  fix: Read that code, then allow it.
  overrides: [+engine.args.trust_remote_code=true]
  examples: ["ValueError: The repository x contains custom code which must be executed to correctly load the model."]

- code: model-too-new
  pattern: does not recognize this architecture|Model architectures? .{0,200}not supported
  message: this release of the engine or of transformers cannot load the model's architecture
  fix: Upgrade to the releases that the model's page names.
  rule: architecture-unknown
  examples: ["  Value error, Model architectures ['NewForCausalLM'] are not supported for now. [type=value_error, input_value=A]"]

- code: model-not-importable
  role: symptom
  pattern: Model architectures? .{0,200}failed to be inspected
  message: the engine knows the architecture, but could not import its code
  fix: The import's own error stands earlier in the log. Most often a package is missing or does not fit.
  net: doctor
  examples: ["ValueError: Model architectures ['Qwen3ForCausalLM'] failed to be inspected. Please check the logs for more details."]

# ---- Settings

- code: heads-not-divisible
  pattern: attention heads \(\d+\) must be divisible|^AssertionError. \d+ is not divisible by \d+|does not divide \d+ attention heads|num_heads.{0,40}divisible
  message: a parallel degree does not divide the model's heads or widths
  fix: Choose a layout from `launch layouts`.
  rule: tp-heads
  examples: ["ValueError: Total number of attention heads (9) must be divisible by tensor parallel size (2)."]

- code: quantized-shard
  pattern: not divisible by (weight quantization|min_thread|group_size)|not aligned with the quantized weight shape
  message: tp cuts the quantised weights in the middle of a block
  fix: Lower tp, or spread whole experts with parallel.ep=true.
  rule: quantized-shard
  examples: ["ValueError: The output_size of gate's and up's weight = 64 is not divisible by weight quantization block_n = 128."]

- code: context-too-long
  pattern: max_model_len \(\d+\) is greater than the derived
  message: the context that was asked for is longer than the model's
  fix: Lower engine.max_model_len to the derived length.
  rule: context-too-long
  examples: ["ValueError: User-specified max_model_len (99999) is greater than the derived max_model_len (max_position_embeddings=8192)"]

- code: decode-context
  pattern: must be divisible by ?dcp|when enable decode context parallel|DCP requires attention
  message: dcp does not fit tp, the key-value heads or the attention backend
  fix: Choose a layout from `launch layouts`.
  rule: dcp-tp
  overrides: [parallel.dcp=1]
  examples: ["ValueError: tp_size=2 must be divisible by dcp_size=4."]

- code: bad-flag
  pattern: "error: (unrecognized arguments|argument |the following arguments|ambiguous option)"
  message: the engine's parser refused a flag
  fix: "`launch check -- COMMAND` spells the flags for your release."
  rule: flag-unknown
  examples: ["vllm: error: unrecognized arguments: --disable-log-requests"]

- code: number-format
  pattern: Bfloat16 is only supported|not supported for .{0,8}the current GPU|fp8e4nv.{0,40}not supported|quantization is currently not supported in
  message: the device lacks the number format of these weights
  fix: Use a checkpoint in a format that the device has. In place of bfloat16, engine.dtype=float16 often serves.
  additions:
    fp8e4nv: Before Ada, leave the KV cache in 16 bits, and try --moe-backend marlin for FP8 experts.
  rule: dtype-chip
  examples: ["ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0."]

- code: devices-missing
  pattern: |-
    invalid device ordinal|Duplicate GPU detected|larger than the number of available GPUs|required \w+ exceeds the total
    |NVMLError_InvalidArgument
    |local rank \d+ is out of bounds|Invalid device ID|(error code is|runtime result =) 107001|Set visible device failed
  cues: [duplicate gpu]
  message: a rank or stage asked for a device that is not there
  fix: Lower the degrees, or check CUDA_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES. Under vLLM-Omni check each stage's `devices` too, since the bundled files often ask for several.
  rule: too-few-devices
  examples: ["RuntimeError: CUDA error: invalid device ordinal"]

- code: port-busy
  pattern: (?i)address already in use|EADDRINUSE|\bEJ0003\b|Failed to bind the IP port
  cues: [ej000]
  message: another process holds the port, often one left from an earlier run
  fix: Find it with `ss -ltnp`, or change serve.port (cluster.port for a rendezvous).
  rule: port-busy
  examples: ["OSError: [Errno 98] Address already in use"]

# ---- Installation

- code: cann-not-loaded
  pattern: lib(hccl|ascendcl|ascend_hal|atb|acl_op_compiler)\.so. cannot open|No module named '(tbe|acl|te)'
  message: CANN's libraries are not on the path
  fix: Source ascend-toolkit/set_env.sh and nnal/atb/set_env.sh (under Slurm, in slurm.setup). A container also needs the driver's folder mounted.
  examples: ["ImportError: libhccl.so: cannot open shared object file: No such file or directory"]

- code: cann-init-failed
  pattern: init runtime platform info failed|GEInitialize failed|Init compiler failed|Failed to initialize TeConfigInfo|(?i:unsupported soc|soc_?version.{0,40}(not support|invalid))
  cues: ["[pid"]
  message: CANN could not start for this chip
  fix: Install the toolkit and the kernels (ops) package for this chip, of one release that the driver supports, and source set_env.sh. Add to PYTHONPATH rather than replace it, since CANN's own modules are there.
  net: doctor
  source: https://github.com/vllm-project/vllm-ascend/issues/692
  examples: ["EH9999: [PID: 1439] 2025-04-28-02:50:24.965.356 [Init][PlatformInfo]init runtime platform info failed, SocVersion = Ascend910B2"]

- code: plugin-for-other-chip
  pattern: does not match the installed version's device type
  message: this vllm-ascend was built for another Ascend series
  fix: Use its image for this series, or build it on this machine with SOC_VERSION unset.
  source: vllm_ascend/device/device_config.py
  examples: ["RuntimeError: Current device type: AscendDeviceType.A3 does not match the installed version's device type: AscendDeviceType.A2"]

- code: driver-mismatch
  pattern: |-
    driver on your system is too old|driver version is insufficient|unsupported (display driver|toolchain)
    |Driver/library version mismatch|Error 80[234]\b
  message: the driver, the CUDA build of the packages and the GPU do not go together
  fix: Upgrade the driver, or install builds for its CUDA version and this GPU. `launch doctor` shows both. Error 802 means that the fabric manager is not running.
  examples: ["RuntimeError: CUDA error: CUDA driver version is insufficient for CUDA runtime version"]

- code: toolchain-too-old
  pattern: is not defined for option 'gpu-name'|nvcc fatal\s*. Unsupported gpu architecture|Unsupported \.version \d|invalid value for --gpu-architecture
  cues: [fatal]
  message: the compiler that builds kernels at start-up is older than the GPU
  fix: Install a CUDA toolkit that knows this GPU. For Triton, point TRITON_PTXAS_PATH at its bin/ptxas (on Blackwell, also TRITON_PTXAS_BLACKWELL_PATH). For nvcc, point CUDA_HOME at the toolkit.
  overrides: [+env.TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas, +env.TRITON_PTXAS_BLACKWELL_PATH=/usr/local/cuda/bin/ptxas]
  net: doctor
  examples: ["ptxas fatal   : Value 'sm_110a' is not defined for option 'gpu-name'", "nvcc fatal   : Unsupported gpu architecture 'compute_120a'"]

- code: no-device
  pattern: Failed to infer device type|No CUDA GPUs are available|Found no NVIDIA driver|libcuda\.so\.1. cannot open|no CUDA-capable device|Device string must not be empty
  message: the engine found no accelerator
  fix: Run `launch doctor`. A container needs --gpus all or the Ascend devices, and a Slurm job needs slurm.gres.
  rule: hardware-absent
  examples: ["RuntimeError: Failed to infer device type, please set the environment variable `VLLM_LOGGING_LEVEL=DEBUG`"]

- code: version-mismatch
  pattern: |-
    undefined symbol|cannot import name|operator torchvision::nms does not exist|numpy\.dtype size changed
    |GLIBC(XX)?_[\d.]+' not found|No module named '(vllm|vllm_ascend|transformers|diffusers|torch)\.
    |_OpNamespace' '_C\w*' object has no attribute|is already used by a Transformers config|not (found )?in libopapi\.so
    |lib(cudart|cudnn|cublas|nccl)\S*\.so\S* cannot open
  message: the installed packages were not made for each other
  fix: "`launch doctor` names the releases that belong together. Give each engine a fresh environment."
  rule: vllm-torch-mismatch
  examples: ["ImportError: vllm/_C.abi3.so: undefined symbol: _ZN3c106detail"]

- code: package-missing
  pattern: No module named|cannot start \S+. No such file
  message: the engine's interpreter lacks a package, or is not there
  fix: Install it, or point engine.python at the interpreter that has it. It must have the same path on every node.
  rule: missing-package
  cues: [no module named]
  examples: ["ModuleNotFoundError: No module named 'torch_npu'", "/usr/bin/python3: No module named vllm"]

- code: forked-device
  pattern: Cannot re-initialize (CUDA|NPU) in forked subprocess
  message: a worker was forked from a process that had already used the device
  fix: Start the workers afresh.
  overrides: [+env.VLLM_WORKER_MULTIPROC_METHOD=spawn]
  examples: ["RuntimeError: Cannot re-initialize CUDA in forked subprocess."]

- code: compiler-missing
  pattern: Failed to find C compiler|Python\.h. No such file|Could not find nvcc|No working C\+\+ compiler|No such file or directory. '(ninja|nvcc)'
  message: a kernel is compiled at start-up, and a build tool is missing
  fix: Install gcc, ninja and the Python headers. FlashInfer also needs the CUDA toolkit.
  examples: ["RuntimeError: Failed to find C compiler. Please specify via CC environment variable."]

- code: kernel-build-failed
  role: symptom
  pattern: PTXASError|Ninja build failed|Error building extension|CalledProcessError.{0,400}\b(gcc|g\+\+|cc|nvcc|ninja|ptxas|bisheng\w*)'
  message: a kernel that is compiled at start-up did not build
  fix: The compiler's own message stands nearby. Check that the toolkit suits the device and torch, and that gcc and the Python headers are there. Then remove ~/.triton and ~/.cache/flashinfer.
  net: doctor
  examples: ["RuntimeError: Ninja build failed. Ninja output:"]

# ---- Devices

- code: device-fault
  pattern: uncorrectable (ECC|NVLink)|fallen off the bus|HBM MULTI BIT ECC|UCE ERROR
  message: the hardware reported a fault
  fix: Take the device out of use and tell its operator. `launch doctor` shows its health.
  examples: ["RuntimeError: CUDA error: uncorrectable ECC error encountered"]

- code: cuda-kernel-fault
  pattern: illegal memory access|device-side assert|unspecified launch failure|misaligned address
  message: a CUDA kernel failed, and the Python stack may not be where it happened
  fix: Run again without graphs and with blocking launches, for the true stack.
  overrides: [+env.CUDA_LAUNCH_BLOCKING=1]
  examples: ["torch.AcceleratorError: CUDA error: an illegal memory access was encountered"]

- code: ascend-graph-streams
  pattern: (?i)insufficient.{0,20}stream|stream resources? (are|is) insufficient|\bEL0009\b|alloc sq cq fail|capture stream failed|error code is 207008
  cues: [el000]
  message: capturing ACL graphs used up the NPU's streams
  fix: Capture fewer sizes (cudagraph_capture_sizes), or only decode batches. A driver before HDK 25.5.1 has fewer streams to give.
  source: https://github.com/vllm-project/vllm-ascend/pull/10555
  rule: ascend-graph-streams
  overrides: [engine.cudagraph_mode=FULL_DECODE_ONLY]
  examples: ["EE9999: [PID: 7] 2025-09-01-10:00:00.1 Alloc sq cq fail, stream_id=2003"]

# ---- Between ranks and nodes

- code: slurm-time-limit
  pattern: CANCELLED AT .{0,40}DUE TO TIME LIMIT|ended as TIMEOUT
  message: the job reached its time limit
  fix: Raise slurm.time.
  examples: ["slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***"]

- code: slurm-node-lost
  pattern: DUE TO (NODE FAILURE|PREEMPTION)|Node failure on|ended as (NODE_FAIL|PREEMPTED)
  message: Slurm lost a node of the job, or gave it to another job
  fix: "`sinfo -R` gives the reason. Submit again."
  examples: ["srun: error: Node failure on gpu07"]

- code: slurm-job-failed
  role: wrapper
  pattern: ^slurm. error. job \d+ ended as (?!CANCELLED)
  message: the job ended before its engine had started, or Slurm ended it
  fix: Every node must see the run folder and the launcher's own Python at the same paths, and each line of slurm.setup must succeed.
  examples: ["slurm: error: job 1 ended as FAILED JobLaunchFailure"]

- code: slurm-refused
  pattern: ^sbatch. (error|unrecognized option)
  cues: ["sbatch: "]
  message: Slurm turned the job down
  fix: Compare slurm.partition, slurm.account and slurm.gres with `sinfo -o "%P %G %c %l"`.
  examples: ["sbatch: error: Batch job submission failed: Invalid generic resource (gres) specification"]

- code: slurm-cancelled
  role: hint
  pattern: \*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED|ended as CANCELLED
  message: the job was cancelled, by the launcher at its end or by someone else
  fix: If that was not meant, `sacct -j JOB` says who did it.
  examples: ["slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2026-01-01T00:00:00 ***"]

- code: network-interface
  pattern: Unable to find (address|interface) for|no socket interface found|Cannot assign requested address|no route to the head
  message: the network interface or address does not exist on this node
  fix: Set cluster.interface to one that every node has (`ip -brief address`), and check cluster.head.
  examples: ["RuntimeError: [enforce fail at device.cc:84] ifa != nullptr. Unable to find address for: eth9"]

- code: hccl-timeout
  role: symptom
  pattern: \bEI000[26]\b|Getting socket times out|HCCL.{0,80}(timeout|timed out)|wait execution of the Notify register times out
  cues: [ei000]
  message: a rank waited in vain for another in HCCL
  fix: Look for the rank that failed or is still loading. Between nodes, test the NPU links with hccn_tool. For slow loading, wait longer.
  overrides: [+env.HCCL_CONNECT_TIMEOUT=1800]
  source: https://github.com/vllm-project/vllm-ascend/issues/486
  examples: ["[rank1]: EI0006: [PID: 12] 2025-04-08-18:07:20.444.436 Getting socket times out."]

- code: hccl-setup
  role: symptom
  pattern: HCCL function error|\bEJ0001\b|\bEI00(09|14|16)\b
  cues: [ej000, ei00]
  message: HCCL could not connect the ranks
  fix: End what an earlier run left on the NPUs (`npu-smi info`) and wait ten seconds. Between nodes, check cluster.interface, and that hccn_tool shows links up and the same TLS setting everywhere.
  source: https://github.com/vllm-project/vllm-ascend/issues/397
  examples: ["RuntimeError: create:compiler_depend.ts:89 HCCL function error: HcclCommInitRootInfo(numRanks), error code is 2"]

- code: nccl-timeout
  role: symptom
  pattern: Watchdog caught collective operation timeout|NCCL.{0,80}(timeout|timed out)|watchdog got stuck
  cues: [watchdog]
  message: a rank waited in vain for another in NCCL
  fix: The rank that does not report this is the one that stalled. `--rehearse` tries the collectives alone. On PCIe hosts try NCCL_P2P_DISABLE=1.
  overrides: [+env.NCCL_DEBUG=INFO]
  examples: ["[rank0]:[E101 10:00:00.1 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=5)"]

- code: nccl-setup
  role: symptom
  pattern: NCCL error|nccl(System|Internal|UnhandledCuda|Remote)Error
  message: NCCL could not connect the ranks
  fix: Run again with NCCL's own log. The usual causes are a small /dev/shm, the wrong cluster.interface, and PCIe peer-to-peer (NCCL_P2P_DISABLE=1).
  overrides: [+env.NCCL_DEBUG=INFO]
  examples: ["RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"]

- code: rendezvous-timeout
  role: symptom
  pattern: |-
    client socket has (timed out|failed to connect)|waiting for clients|Rendezvous(Timeout|Connection)Error|DistStoreError
    |connectFullMesh failed|Did not receive response from front-end
  message: the nodes did not all meet
  fix: Start every node, with the same cluster.head and cluster.port. Check the firewall and cluster.interface.
  examples: ["torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined."]

- code: peer-lost
  role: symptom
  pattern: ^launch. error. node \d+ has|Connection (closed|reset) by peer|Broken pipe|Failed to recv, got 0 bytes|Timed out waiting \d+ms for (recv|send)|ActorDiedError
  message: another rank went away or stopped answering
  fix: The cause is on that rank. Read its node's log, and look in `dmesg` there for a kill.
  examples: ["RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer [127.0.0.1]:4242"]

- code: connection-lost
  role: symptom
  pattern: ^launch. error. the connection to \S+ (ended|was silent)
  message: the ssh connection to a host was lost
  fix: Check the network, and whether the host has restarted. Start a long run from a machine that stays connected.
  examples: ["launch: error: the connection to gpu-1 ended with status 255"]

- code: container-lost
  role: symptom
  pattern: ^launch. error. the container (ended|was silent)
  message: the container ended, or stopped answering, from outside the engine
  fix: Someone may have stopped it or restarted the runtime.
  examples: ["launch: error: the container ended with status 125"]

- code: engine-timeout
  role: symptom
  pattern: RPC call to \w+ timed out|Timed out waiting for (engine|stage)|collective_rpc timed out|Engine iteration timed out|(?i:stage|orchestrator).{0,80}(timed out|did not become ready)
  message: a worker or stage did not answer in time
  fix: While starting, raise VLLM_ENGINE_READY_TIMEOUT_S, or Omni's --stage-init-timeout and --init-timeout. While serving, a worker hangs or its node is gone.
  examples: ["TimeoutError: RPC call to execute_model timed out."]

- code: ascend-device-error
  role: symptom
  pattern: ^\s*E[A-Z0-9]\d{4}\b(?!.{0,3} Inner Error!)|^\[PID. \d+\].{0,120}\(E[A-Z0-9]\d{4}\)|^[A-Z]+\(\d+,\S*\):\d{4}
  cues: ["[pid"]
  message: CANN reported an error
  fix: Its first report is the nearest to the cause. The whole device log is in ~/ascend/log/debug/plog.
  variants:
  - context: (?i)does not ha(s|ve) any binary|binary bin not found|not implemented for DT_|parse dynamic kernel config fail|not support\w* .{0,30}soc
    message: CANN has no kernel for this operator on this chip, or in this number format
    fix: Install the kernels (ops) package for this chip, of the toolkit's release. `launch doctor` checks it. On a 310P, set engine.dtype=float16.
  - context: (?i)aicore (error|exception)|aivec error|vector core|MTE instruction
    message: a kernel failed on the NPU's cores
    fix: Run again without graphs, then without speculation, to find the feature at fault. Use the CANN that the plugin's release names.
    overrides: [engine.cudagraph_mode=NONE]
  examples: ["EZ1001: [PID: 1059] 2025-05-29-20:52:24.655.114 self not implemented for DT_DOUBLE", "[ERROR] RUNTIME(51,):2025-12-20-12:52:31.887.683 [stream.cc:65]51 Setup failed"]

- code: ascend-async-trace
  role: pointer
  pattern: Inner error is reported as above|ACL stream synchronize failed|NPU function error|call aclnn\w+ failed
  message: an NPU operator failed. Operators run asynchronously, so the Python stack is not where it happened
  fix: Run `launch diagnose` on the newest file in ~/ascend/log/debug/plog. For the true stack, run again with blocking launches and engine.cudagraph_mode=NONE.
  overrides: [+env.ASCEND_LAUNCH_BLOCKING=1]
  source: https://github.com/vllm-project/vllm-ascend/issues/5509
  examples: ["RuntimeError: The Inner error is reported as above. The process exits for this inner error, and the current working operator name is aclnnInplaceCopy."]

# ---- Wrappers, after all that they may quote

- code: engine-died
  role: wrapper
  pattern: |-
    (?i)see (root cause|stack trace|above)|ChildFailedError|Engine ?Dead|Engine core initialization failed
    |(EngineCore|WorkerProc|Engine process) (failed|hit an|encountered|initialization failed)|died unexpectedly
    |failed \(exitcode|validation errors? for|Background loop (has|is)|^\S*RuntimeError. cancelled$
    |Executor failed|Worker failed with error|RayTaskError|Exited with exit code|task [\d,-]+. Terminated|E[A-Z0-9]9999.{0,3} Inner Error!
    |^launch. error. .*\(pid \d+\) died
    |Error raised in subprocess|CalledProcessError|ProcessRaisedException|died during handshake|^EOFError|Orchestrator initialization failed|\bERR\d{5} 
  message: a process ended, and this log does not say why
  fix: Read the logs of the other nodes and ranks, and look in `dmesg` for a kill.
  examples: ["RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}",
    "launch: error: VLLM::EngineCore (pid 27548) died"]

# ---- Hints

- code: request-refused
  role: hint
  pattern: maximum context length is \d+|is longer than the maximum model length|Error in preprocessing prompt inputs|VLLMValidationError|The model `.*` does not exist
  message: the server turned a request down, and lives on
  fix: Correct the request, or raise engine.max_model_len.
  examples: ["ERROR 01-01 10:00:00 [serving_chat.py:222] ValueError: This model's maximum context length is 4096 tokens."]

- code: worker-stalled
  role: hint
  pattern: No available shared memory broadcast block found
  cues: [broadcast]
  message: a worker has been busy or stuck for a minute, which is usual only while it compiles
  fix: If it goes on, `py-spy dump --pid PID` shows where each worker waits.
  source: https://github.com/vllm-project/vllm-ascend/issues/3389
  examples: ["INFO 10-11 11:31:28 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds."]

- code: ray-waiting
  role: hint
  pattern: Waiting for creating a placement group
  cues: [placement group]
  message: the Ray cluster has too few free devices
  fix: Compare `ray status` with the layout, and set VLLM_HOST_IP on each node to the address that Ray knows it by.
  examples: ["INFO 01-01 10:00:00 [ray_utils.py:233] Waiting for creating a placement group of specs for 70 seconds."]
