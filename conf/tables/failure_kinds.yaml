# Broad kinds of failure, for an error that no entry of signatures.yaml names. The fields are the same.
# A kind only gives advice: it never decides whether a line is an error, nor which error is the root.
# The first that fits decides.
#
# stack     a pattern that the traceback must also hold. Its frames come innermost first, one a line,
#           as `PATH:LINE in FUNCTION`
# examples  may begin with a traceback's frames

- code: package-unusable
  pattern: |-
    ^ImportError|PackageNotFoundError|cannot open shared object|pip3? install|(is|are) not installed|[Pp]lease install
    |requires? (the )?\S+ (package|library)
  message: a package or library that this launch needs is missing, or cannot be loaded
  fix: Install what the message names into the engine's interpreter, on every node, in a build for this torch and device. Or drop the setting that needs it.
  net: doctor
  examples: ["ImportError: libGL.so.1: cannot open shared object file: No such file or directory"]

- code: adapter-unusable
  pattern: Loading lora|LoRA (weight|rank|adapter|module)|adapter_config|expected target modules|modules_to_save
  message: the LoRA adapter does not fit the model or the engine's LoRA settings
  fix: Check that it was trained for this model, and that --max-lora-rank covers its rank. If it changes layers that the engine cannot adapt, merge it into the weights.
  examples: ["ValueError: LoRA rank 64 is greater than max_lora_rank 16."]

- code: attention-backend-unfit
  pattern: |-
    (?i)no valid attention backend|invalid attention backend|unknown attention backend|backend \S+ must be registered
    |selected backend .{0,80}not valid|attention[ _-]backend.{0,80}(not |n't )(support|valid|available|compatible)
    |head[ _](size|dim\w*) .{0,40}not supported|(flash_?attention|flashinfer|flashmla|xformers).{0,60}not support
  message: no attention backend, or not the one asked for, suits this model, device and cache format
  fix: Drop --attention-backend and VLLM_ATTENTION_BACKEND, so that the engine chooses. If it did choose, leave --kv-cache-dtype and --block-size at their defaults, or upgrade it.
  rule: attention-backend
  net: deep
  examples: ["ValueError: No valid attention backend found for cuda with head_size=576"]

- code: kernel-missing
  pattern: |-
    (?i)no kernel image|invalid device function|unsupported (gpu |cuda |device )?(arch|compute capability|sm_?\d|soc)
    |no compiled \w+|(failed to|could not|cannot|unable to) find (a |any )?(suitable |valid )?(\w+ )?kernel|no (\w+ ){1,3}kernel
    |(requires?|only supports?|only supported (on|for|by)|only available (on|for)|not supported (on|for|by)|needs?)
    .{0,50}(\bsm[_ ]?\d\d|capability|ampere|hopper|blackwell|\b310p|\bsoc\b|(this|current|your) (gpu|device|platform|hardware))
    |not implemented for '?(DT_)?(b?float|half|double|int|char|byte)|could not run '\S+' with arguments from
    |out of resource. shared memory|CUBLAS_STATUS_(NOT_SUPPORTED|ARCH_MISMATCH)|no \w+ moe backend supports|no operator found for
    |does not ha(s|ve) any binary|binary bin not found|socversion.{0,40}not support
  message: a kernel that this model or setting needs does not exist for this device
  fix: Let the engine choose its kernels, by dropping backend flags and variables, or choose another backend for the part that the stack names. Otherwise use a checkpoint in another number format, or a newer release that is built for this device.
  net: doctor
  examples:
  - "RuntimeError: CUDA error: no kernel image is available for execution on the device"
  - "RuntimeError: FlashAttention only supports Ampere GPUs or newer."

- code: checkpoint-mismatch
  pattern: |-
    ^KeyError. .{0,3}['"][\w.]*(\.\d+\.[\w.]+|\.\w*(weight|bias|scale|qzeros|g_idx)\w*)['"]
    |weights were not initialized from checkpoint|[Nn]o module or parameter named|size mismatch for|(Missing|Unexpected) key\(s\)
    |in loading state_dict|Attempted to load weight|Cannot load .{0,200} because .{0,200}expected shape|copy out of meta tensor
    |(?i:unexpected|unknown|missing) (weight|tensor)s?\b(?!-)|shards of .{0,200}quantized
  message: the checkpoint's tensors are not those that the engine's model expects
  fix: &checkpoint Check that config.json and the weights come from the same download, and drop any --quantization, --load-format or --hf-overrides that the model's page does not give. If the files are as published, this release cannot read their layout or quantisation, so upgrade it or use the original checkpoint.
  net: deep
  examples:
  - "KeyError: 'model.layers.3.mlp.experts.w2_weight_scale'"
  - "ValueError: Following weights were not initialized from checkpoint: {'lm_head.weight'}"

- code: checkpoint-shapes
  pattern: ^(Assertion|Key|Index)Error|(?i:shape|size of|exceeds dimension)
  stack: (?m) in (\w*weight_loader\w*|_?load_\w*weights?\w*|_load_w\d+|\w*load_state_dict\w*)$
  message: a tensor of the checkpoint does not fit the layer that it is loaded into
  fix: Try a lower tp, since a shard may cut through a quantised block. Check that config.json and the weights come from the same download, and drop any --quantization that the model's page does not give. If the files are as published, upgrade the engine.
  net: deep
  examples: ["  File \"vllm/model_executor/layers/linear.py\", line 9, in weight_loader\nAssertionError"]

- code: model-version-unknown
  pattern: |-
    (?i)only supports? (model )?versions?|(unsupported|unknown|unrecognized) (model|architecture|configuration class|rope)
    |model[ _](type|class|architecture).{0,80}not (found|supported|recognized|registered)|has no vllm implementation
    |tokenizer class \S+ does not exist|unknown quantization method|module '?(diffusers|transformers)'? has no attribute
  message: the model is newer than this release of the engine or of its libraries
  fix: Upgrade the engine, and transformers or diffusers, to the releases that the model's page names. A model of the last few weeks may need a nightly build.
  rule: architecture-unknown
  net: deep
  examples: ["ValueError: Unknown RoPE scaling type su2", "AttributeError: module diffusers has no attribute NewPipeline"]

- code: config-mismatch
  pattern: "'\\w*Config' object has no attribute|^transformers\\.[\\w.]*configuration\\w*\\.|StrictDataclass\\w*Error|rope_(scaling|parameters)"
  message: the engine and the model's config disagree about a field
  fix: Install the release of transformers that this engine was released with, or upgrade the engine to match it. If the field belongs to another model, a quantisation or other setting chose that model's code, so drop the setting or use a checkpoint in another format.
  rule: transformers-version
  net: deep
  examples: ["AttributeError: 'LlamaConfig' object has no attribute 'rope_theta'"]

- code: tokenizer-unusable
  pattern: (?i)chat[ _]template|(load|instantiate|initialize|no) (the |a |an )?(backend )?(tokenizer|(image )?processor)|untagged enum|^jinja2\.
  message: the tokenizer, processor or chat template cannot be used
  fix: Check that the model's folder has its tokenizer and processor files, and upgrade transformers if the model is new. --tokenizer and --chat-template can name those of the original model.
  examples: ["OSError: Can't load tokenizer for '/models/x'."]

- code: graph-capture-failed
  pattern: (?i)stream is capturing|during (cuda graph |graph )?capture|StreamCapture|captured stream|capture_(begin|end)
  message: an operation cannot be recorded into a graph
  fix: Capture less with engine.cudagraph_mode=PIECEWISE, or nothing with NONE. That costs some speed.
  overrides: [engine.cudagraph_mode=PIECEWISE]
  net: rehearsal
  examples: ["RuntimeError: CUDA error: operation not permitted when stream is capturing"]

- code: compile-failed
  pattern: ^torch\._(inductor|dynamo)\.|InductorError|BackendCompilerFailed|ConstraintViolationError|^triton\.compiler\.|^torchair\.
  message: the model could not be compiled with this layout and these settings
  fix: Run without compiling (--enforce-eager), which costs some speed. To keep it, remove ~/.cache/vllm/torch_compile_cache, drop any --compilation-config, or try another tp, since the split changes what is compiled.
  overrides: [+engine.args.enforce_eager=true]
  net: rehearsal
  examples: ["Traceback (most recent call last):\ntorch._dynamo.exc.Unsupported: Data-dependent branching"]

- code: dtype-mismatch
  pattern: (?i)expected .{0,60}(dtype|scalar type)|must have the same dtype|(input|bias|weight) type \(.{0,80}should be the same|unsupported (data ?type|dtype)
  message: an operation was given a number format that it does not take
  fix: Leave engine.dtype and --kv-cache-dtype to the checkpoint, and drop any quantisation that is applied while loading. On a device without bfloat16, set engine.dtype=float16.
  net: rehearsal
  examples: ["RuntimeError: expected mat1 and mat2 to have the same dtype, but got: float != c10::BFloat16"]

- code: tensor-misplaced
  pattern: Expected all tensors to be on the same device|Pointer argument.{0,40}cannot be accessed
  message: the tensors of one operation lie on different devices
  fix: Turn offloading off, since it often does not combine with a split, a cache or an adapter.
  overrides: [engine.offload=none]
  net: rehearsal
  examples: ["RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"]

- code: shape-mismatch
  pattern: |-
    size of tensor \w \(\d+\) must match|shapes cannot be multiplied|shape '.{0,80}' is invalid for input|[Ss]izes of tensors must match
    |expanded size of the tensor|shape mismatch|(?i:can ?not (be )?broadcast)|exceeds dimension size|split_with_sizes expects
    |doesn't match the broadcast shape|Attempted to assign .{0,80}tokens to \d+ placeholders
  message: two tensors differ in shape, most often because a split or an optimisation does not fit this model or input
  fix: Try a plainer layout, and turn speculation and caches off one at a time.
  additions:
    xfuser|diffusers|diffusion|cache_dit: Use the model's usual picture size and prompt length, which the Ulysses, ring and PipeFusion degrees must divide, and the release of diffusers that the engine was made for.
  net: rehearsal
  examples: ["RuntimeError: shape '[8, 64]' is invalid for input of size 500"]

- code: interface-mismatch
  pattern: |-
    got an unexpected keyword argument|missing \d+ required (positional|keyword-only) argument|takes .{0,30}positional arguments? but
    |got multiple values for|module '[\w.]+' has no attribute|'_OpNamespace'|type object '\w+' has no attribute|Can't instantiate abstract class
    |values to unpack|expected at most \d+ argument|incompatible function arguments|Tokenizer\w*'? (object )?has no attribute
    |class \w+ is not supported by
  message: one package calls another in a way that the installed release does not have
  fix: Install the releases that the engine pins, best in a fresh environment or from its image. The last frames of the stack name the two packages. A model's own code may need the transformers that its config.json names.
  net: doctor
  examples: ["TypeError: forward() got an unexpected keyword argument 'cache_position'"]

- code: device-call-failed
  pattern: CUDA (driver )?error|CUBLAS_STATUS_|CUDNN_STATUS_|cuDNN error|Triton Error \[CUDA\]|(?i:cutlass).{0,60}(Error Internal|fail)|Cuda error
  message: a call to the GPU failed, and the Python stack may not be where it happened
  fix: Run again without graphs and with blocking launches, for the true stack. Libraries also fail like this when memory is nearly full, or when LD_LIBRARY_PATH names another CUDA than torch's.
  overrides: [+env.CUDA_LAUNCH_BLOCKING=1]
  net: doctor
  examples: ["RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasGemmEx`"]

- code: connection-failed
  pattern: ^(requests|urllib3?|httpx\d?|httpcore\d?|aiohttp|ssl|socket)\.|HfHubHTTPError|^ConnectionRefusedError
  message: a download or another network call failed
  fix: Check the address, the proxy variables and the certificates. A container lacks the machine's certificates, and gets them with +env.SSL_CERT_FILE=FILE +env.REQUESTS_CA_BUNDLE=FILE. For weights, download them first and set model.path to the folder.
  examples: ["requests.exceptions.SSLError: certificate verify failed", "httpx2.ConnectError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed"]

- code: permission-denied
  pattern: ^PermissionError|Permission denied|Read-only file system
  message: a file or folder cannot be read or written by this user
  fix: Change its owner or mount, or move the caches with HF_HOME, VLLM_CACHE_ROOT and TRITON_CACHE_DIR.
  examples: ["PermissionError: [Errno 13] Permission denied: '/.cache'"]

- code: file-missing
  pattern: ^FileNotFoundError|No such file or directory
  message: a file that the launch or the engine names is not there
  fix: Check the path on every node and inside the container. A relative path starts where the engine was started. If it lies in a cache, remove that cache.
  examples: ["FileNotFoundError: [Errno 2] No such file or directory: 'stages.yaml'"]

- code: setting-refused
  pattern: |-
    ^\s*(Value error,|Assertion failed,|(Value|Runtime|NotImplemented|Assertion)Error:|Exception:)
    .*(?i:(not|n't|only|no longer) (yet |currently |be )?(support|compatible|allowed|implemented|available|used|enabled|work)|unsupported|incompatible|supports .{0,40}only|conflicting
    |must (be|not|have|equal)|should|(unknown|invalid|unrecognized) |can ?not be|please (set|use|disable|enable|specify)|requires?\b|does not match the)|\[type=\w+, input_value=
  message: the engine refused a setting, or a combination of them
  fix: Change or drop the setting that the message names. If you did not set it, the engine derived it from the model, so turn off the feature that needs it, or upgrade.
  variants:
  - phase: serving
    message: the engine refused something that a request asked for
    fix: Change the request, or start the server with the setting that the message names. If the server died of it, upgrade the engine.
  net: deep
  examples: ["NotImplementedError: Pipeline parallelism is not supported for this model."]

- code: fault-while-capturing
  pattern: ^[\w.]*Error
  stack: (?m) in (capture_model|_capture_cudagraphs|profile_cudagraph_memory)$
  message: the engine failed while it captured graphs
  fix: Capture less with engine.cudagraph_mode=PIECEWISE, or nothing with NONE. That costs some speed.
  overrides: [engine.cudagraph_mode=PIECEWISE]
  net: rehearsal
  examples: ["  File \"vllm/v1/worker/gpu_model_runner.py\", line 9, in capture_model\nAssertionError"]

- code: engine-defect
  pattern: ^(Attribute|Type|Index|Key|Name|UnboundLocal|ZeroDivision|Assertion|NotImplemented)Error
  stack: \b(vllm\w*|xfuser|cache_dit|diffusers)/
  message: the engine's own code failed, so this release probably has a defect with this model or feature
  fix: Use the release that the model's page names, or the newest stable one in place of a nightly build, with the plugin made for it. To get round it, turn optional features (speculation, quantisation, graphs) off one at a time. Search the engine's issues for the message.
  examples: ["  File \"vllm/v1/core/scheduler.py\", line 9, in schedule\nAttributeError: 'NoneType' object has no attribute 'id'"]
