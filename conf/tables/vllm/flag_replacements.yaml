# What to do about a flag that an engine has removed. The flag tables know when it went.
# `to`: the flag, or key of a JSON flag, that takes the same value. `drop`: why it is not needed. `use`: advice.
cuda-graph-sizes: {to: cudagraph-capture-sizes}
device: {drop: the platform is detected}
disable-frontend-multiprocessing: {drop: the front end always has its own process}
disable-log-requests: {drop: requests are not logged unless --enable-log-requests is given}
disable-mm-preprocessor-cache: {use: --mm-processor-cache-gb 0}
enable-multimodal-encoder-data-parallel: {use: --mm-encoder-tp-mode data}
enable-reasoning: {drop: --reasoning-parser alone turns it on}
eplb-log-balancedness: {to: eplb-config.log_balancedness}
eplb-step-interval: {to: eplb-config.step_interval}
eplb-window-size: {to: eplb-config.window_size}
guided-decoding-backend: {to: structured-outputs-config.backend}
max-context-len-to-capture: {drop: graphs are captured for every length}
max-seq-len-to-capture: {drop: graphs are captured for every length}
ngram-prompt-lookup-max: {to: speculative-config.prompt_lookup_max}
ngram-prompt-lookup-min: {to: speculative-config.prompt_lookup_min}
num-redundant-experts: {to: eplb-config.num_redundant_experts}
num-scheduler-steps: {drop: the V1 engine has no multi-step scheduling}
num-speculative-tokens: {to: speculative-config.num_speculative_tokens}
override-pooler-config: {to: pooler-config}
preemption-mode: {drop: the V1 engine always recomputes}
rope-scaling:
  to: hf-overrides.rope_scaling
  also: For YaRN, set max_position_embeddings there to the scaled length too.
rope-theta: {to: hf-overrides.rope_theta}
speculative-draft-tensor-parallel-size: {to: speculative-config.draft_tensor_parallel_size}
speculative-model: {to: speculative-config.model}
stage-configs-path: {use: "--deploy-config, whose file has another format"}
swap-space: {drop: the V1 engine never swaps}
task: {use: "--runner pooling, with --convert embed or classify where needed; generation needs no flag"}
use-v2-block-manager: {drop: there is one block manager}
worker-use-ray: {use: --distributed-executor-backend ray}
