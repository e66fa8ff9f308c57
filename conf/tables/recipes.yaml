# For each model family: which backend runs which axes on which platforms, in order of preference.
#   names     a pattern for the family's hub ids and folder names
#   evidence  what was run, and what was only checked against source. `launch list` shows it
#   lacks     why an axis that one might expect is missing
#   serves    it can stay up and answer requests
flux:
  title: FLUX
  output: image
  names: flux[._-]?1|flux[_-](dev|schnell)|^flux$
  routes:
    - &diffusers
      backend: diffusers
      platforms: [cuda, npu, cpu]
      axes: [dp, tp, ulysses, ring]
      evidence: run on cpu with small weights; cuda and npu checked against source
      lacks: &no_cfg {cfg: "FLUX makes one pass per step, so there is no second pass to run beside it"}
    - &xdit
      backend: xdit
      platforms: [cuda]
      axes: [dp, tp, ulysses, ring, pipefusion]
      evidence: run on gloo with small weights and a CPU attention kernel; cuda and npu checked against source
      lacks: *no_cfg
    - <<: *xdit
      platforms: [npu]
      axes: [dp, tp, ulysses, ring]
      lacks: {<<: *no_cfg, pipefusion: &npu_pipefusion xfuser asserts that PipeFusion is off on NPU}
    - &omni
      backend: vllm-omni
      platforms: [cuda, npu]
      axes: [tp, cfg]
      evidence: &config_only the engine's parser and config accept the plan; never run
      lacks:
        dp: &omni_dp vLLM-Omni's dp ranks would all work on the same request; start one server for each replica
        ulysses: &ignored vLLM-Omni would start with only a warning, and not split the sequence
        ring: *ignored
      serves: true

qwen-image:
  title: Qwen-Image
  output: image
  names: qwen[_-]?image
  routes:
    - {<<: *diffusers, lacks: {}}
    - {<<: *omni, platforms: [cuda], axes: [tp, cfg, ulysses, ring], lacks: {dp: *omni_dp}}
    - <<: *omni
      platforms: [npu]
      axes: [tp, cfg, ulysses]
      lacks: {dp: *omni_dp, ring: vLLM-Omni's ring attention calls an operator that NPU lacks}

sd3:
  title: SD3
  output: image
  names: stable[_-]diffusion[_-]3|^sd3
  routes:
    - {<<: *diffusers, axes: [dp], lacks: {}}
    - {<<: *xdit, axes: [dp, tp, cfg, ulysses, ring, pipefusion], lacks: {}}
    - {<<: *xdit, platforms: [npu], axes: [dp, tp, cfg, ulysses, ring], lacks: {pipefusion: *npu_pipefusion}}
    - *omni

qwen3-omni:
  title: Qwen3-Omni
  output: speech
  names: qwen3[_-]omni
  routes:
    - <<: *omni
      axes: [tp]
      lacks:
        dp: replicas belong to a stage, as in +stages.talker.args.num_replicas=2
        ep: it belongs to a stage, as in +stages.thinker.args.enable_expert_parallel=true

# Any Hugging Face language model. What differs between them follows from their configs.
language:
  title: a language model
  output: text
  routes:
    - &vllm {backend: vllm, platforms: [cuda], axes: [tp, pp, dp, ep, dcp, pcp], evidence: *config_only, serves: true}
    - {<<: *vllm, platforms: [npu], evidence: checked against source}
    - {<<: *vllm, platforms: [cpu], axes: [tp, pp, dp, ep], evidence: run with SmolLM2 on a CPU build of vLLM}

# A pasted command with a model of no known family. Only its engine's own rules apply.
other: {title: this model, output: image, routes: []}
