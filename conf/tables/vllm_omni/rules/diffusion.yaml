topic: "vLLM-Omni: diffusion"
kind: mirror
backends: [vllm-omni]
rules:

- code: omni-npu-ring
  met_in: later
  platforms: [npu]
  source: https://github.com/vllm-project/vllm-omni/issues/755
  explanation: On NPU, vLLM-Omni's ring attention falls back to a PyTorch operator that torch_npu lacks.
  when: {pasted: true, parallel.ring: ">1", stage_names: false, lacks_feature.ring: false}
  message: ring {parallel.ring} calls an attention operator that NPU lacks
  fix: Use Ulysses.
  options: [{parallel.ring: 1, parallel.ulysses: "{parallel.ulysses*parallel.ring}"}, {parallel.ring: 1}]

- code: omni-hsdp
  versions: vllm_omni>=0.16.0rc1
  source: vllm_omni/diffusion/data.py
  explanation: |-
    HSDP shards the weights over the ranks of Ulysses, ring and cfg, or over ranks of its own.

    It excludes tp and dp, and from 0.28 pp and ep. Its shards times its replicas must equal those ranks.
  when: {args.use-hsdp: true, spec.stages: false}
  exclusive: true
  checks:
    - name: other-axis
      when: {hsdp.clashing: true}
      message: HSDP cannot be combined with {hsdp.clashing}
      fix: Keep one of them.
      options: [hsdp.without_those, &off {drop: [use-hsdp, hsdp-shard-size]}]
    - name: family
      when: {lacks_feature.hsdp: true}
      message: this release has no HSDP for {recipe.title}
      fix: Use tp or offloading.
      options: [*off]
    - name: no-size
      when: {hsdp.ranks: 1, args.hsdp-shard-size: [false, -1]}
      message: HSDP on its own needs its size
      fix: Give --hsdp-shard-size.
      options: [{engine.args.hsdp-shard-size: 2}]
    - name: sizes
      when: {hsdp.ranks: ">1", hsdp.fits: false}
      message: HSDP's {hsdp.sizes} do not make the {hsdp.ranks} ranks of the other degrees
      fix: Make them equal.
      options: [{engine.args.hsdp-shard-size: "{hsdp.ranks}", engine.args.hsdp-replicate-size: 1}]

- code: omni-diffusion-feature
  met_in: later
  source: vllm_omni/diffusion/worker/diffusion_model_runner.py
  explanation: |-
    A cache backend must be spelt as the engine does, and step execution takes none.

    Of the three families, only Qwen-Image can run step by step. TeaCache needs code for each transformer,
    which Wan and SD3 lack.
  checks:
    - name: cache-name
      when:
        args.cache-backend:
          known: true
          not: [false, {is: true}, none, cache_dit, tea_cache, mag_cache, sea_cache, step_cache, stepcache, step_cache_dit]
      message: there is no cache backend {args.cache-backend}
      fix: "Use one of: none, cache_dit, tea_cache, mag_cache, sea_cache, step_cache."
      options: [respelt_cache_backend]
    - name: tea-cache
      when: {args.cache-backend: tea_cache, lacks_tea_cache: true}
      message: this release has no TeaCache for the model's transformer
      fix: Use cache_dit.
      options: [{engine.args.cache-backend: cache_dit}]
    - name: steps-family
      exclusive: true
      flag: step-execution
      when: {lacks_feature.steps: true}
      message: "{recipe.title} has no step execution"
      fix: Leave it out.
    - name: steps-with-cache
      exclusive: true
      flag: step-execution
      when: {args.cache-backend: {not: [false, {is: true}, none]}}
      message: with step execution, the cache backend {args.cache-backend} fails every request
      fix: Keep one.

- code: omni-full-compile
  met_in: config
  versions: vllm_omni>=0.26.0rc1
  source: vllm_omni/diffusion/data.py
  explanation: Compiling the whole transformer as one graph excludes Ulysses, ring, HSDP and offloading.
  when: {args.diffusion-compile-granularity: full, stage_names: false, excluded_by_full_compile: true}
  message: full compilation excludes {excluded_by_full_compile}
  fix: Compile by region.
  options: [{engine.args.diffusion-compile-granularity: regional}]

- code: omni-cfg-idle
  source: vllm_omni/diffusion/models/qwen_image/cfg_parallel.py
  explanation: cfg gives a second rank the unguided pass, which FLUX and Qwen-Image make only on request.
  when:
    parallel.cfg: ">1"
    spec.model.family: [flux, qwen-image]
    any: [{pasted: true}, {spec.workload: serve}]
  severity: note
  message: cfg helps only requests with a negative prompt and true_cfg_scale above 1
