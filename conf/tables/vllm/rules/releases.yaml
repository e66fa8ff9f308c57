topic: "vLLM: what a release has"
kind: mirror
backends: [vllm]
rules:

- code: setting-too-new
  source: vllm engine/arg_utils.py, config/compilation.py
  explanation: The release predates this axis or graph mode, so the plan has no flag to say it with.
  message: vLLM serves with {reason}
  fix: Drop it, or upgrade.
  checks:
    - name: dp
      versions: vllm<0.8.3rc0
      when: {pasted: false, parallel.dp: ">1"}
      reason: dp only from 0.8.3
      options: [{parallel.dp: 1}]
    - name: pp
      versions: vllm<0.5.1rc0
      when: {pasted: false, parallel.pp: ">1"}
      reason: pp only from 0.5.1
      options: [{parallel.pp: 1}]
    - name: pcp
      versions: vllm<0.12rc0
      when: {pasted: false, parallel.pcp: ">1"}
      reason: pcp only from 0.12
      options: [{parallel.pcp: 1}]
    - name: dcp
      versions: vllm<0.10.2rc0
      when: {pasted: false, parallel.dcp: ">1"}
      reason: dcp only from 0.10.2
      options: [{parallel.dcp: 1}]
    - name: ep
      versions: vllm<0.8rc0
      when: {pasted: false, parallel.ep: true}
      reason: ep only from 0.8
      options: [{parallel.ep: false}]
    - name: graph-mode
      versions: vllm<0.10.1rc0
      when:
        spec.engine.cudagraph_mode: true
        any:  # a plan says NONE, PIECEWISE and FULL with older flags
          - {pasted: true}
          - {spec.engine.cudagraph_mode: [FULL_DECODE_ONLY, FULL_AND_PIECEWISE]}
          - {spec.engine.cudagraph_mode: FULL, uses: vllm<0.9}
      certain: {pasted: false}  # some of these releases ignore the field
      message: graph mode {spec.engine.cudagraph_mode} exists only from 0.10.1
      fix: Drop it.
      options: [{engine.cudagraph_mode: null}]

- code: engine-generation
  versions: vllm>=0.8
  source: vllm engine/arg_utils.py
  explanation: |-
    From 0.8, vLLM falls back to its V0 engine for what V1 lacks, unless VLLM_USE_V1=1 forbids that.

    0.11.0 removed V0 and asserts that the variable is not 0. Later releases ignore it.
  message: this release's V1 engine cannot run with {reason}, and V0 is ruled out
  fix: Drop the feature, or let vLLM fall back where V0 exists.
  options: [{env.VLLM_USE_V1: null}]
  exclusive: true
  checks:
    - name: v0-removed
      exclusive: false
      versions: vllm>=0.11.0,<0.11.1.dev0
      when: {spec.env.VLLM_USE_V1: "0"}
      message: VLLM_USE_V1=0 asks for the V0 engine, which this release has removed
      fix: Unset it.
    - name: old-chip
      versions: vllm<0.10.2
      when:
        <<: &only_v1
          platform.name: cuda
          any: [{spec.env.VLLM_USE_V1: {matches: ^(1|true)$}}, {uses: vllm>=0.11}]
        capability: "<8"
      reason: compute capability {capability}
    - name: multi-step
      versions: vllm<0.10.1
      when: {<<: *only_v1, args.num-scheduler-steps: ">1"}
      reason: --num-scheduler-steps
    - name: quantised-cache
      versions: vllm<0.10
      when: {<<: *only_v1, kv_cache_dtype: {not: auto}, capability: "<9", attention_backend: false}
      reason: a quantised KV cache
    - name: xformers
      versions: vllm<0.10.1
      when: {<<: *only_v1, attention_backend: XFORMERS}
      reason: XFORMERS
    - name: pp-without-ray
      versions: vllm<0.9
      when: {<<: *only_v1, parallel.pp: ">1", args.distributed-executor-backend: {not: ray}}
      reason: pp without Ray
    - name: partial-prefills
      versions: vllm<0.27
      when: {<<: *only_v1, args.max-num-partial-prefills: ">1"}
      reason: concurrent partial prefills
      options: [{engine.args.max-num-partial-prefills: null}]

- code: vllm-variable
  met_in: later
  source: vllm envs.py, config/vllm.py
  explanation: |-
    A variable that this release ignores or cannot read.

    Kubernetes sets VLLM_PORT to an address by itself where a Service is named vllm.
  checks:
    - name: attention-backend
      versions: vllm>=0.15
      severity: warning
      when: {spec.env.VLLM_ATTENTION_BACKEND: true, args.attention-backend: null, platform.name: cuda}
      message: VLLM_ATTENTION_BACKEND is ignored from vLLM 0.15
      fix: Use --attention-backend.
      options:
        - {env.VLLM_ATTENTION_BACKEND: null, engine.args.attention-backend: "{spec.env.VLLM_ATTENTION_BACKEND}"}
        - {env.VLLM_ATTENTION_BACKEND: null}
    - name: all2all-backend
      versions: vllm>=0.16
      severity: warning
      when: {spec.env.VLLM_ALL2ALL_BACKEND: true, args.all2all-backend: null, platform.name: cuda}
      message: VLLM_ALL2ALL_BACKEND is ignored from vLLM 0.16
      fix: Use --all2all-backend.
      options:
        - {env.VLLM_ALL2ALL_BACKEND: null, engine.args.all2all-backend: "{spec.env.VLLM_ALL2ALL_BACKEND}"}
        - {env.VLLM_ALL2ALL_BACKEND: null}
    - name: port
      when: {spec.env.VLLM_PORT: {not: [null, {matches: '^\s*\d+\s*$'}]}}
      message: VLLM_PORT must be a port's number
      fix: Unset it.
      options: [{env.VLLM_PORT: null}]

- code: chip-unsupported
  met_in: later
  platforms: [cuda]
  source: https://github.com/vllm-project/vllm/pull/39878; the torch that each release pins
  explanation: |-
    The published builds have no kernels for the chip: "no kernel image is available".

    They start at compute capability 7.0, and from 0.20, with CUDA 13, at 7.5. Blackwell needs torch 2.7,
    which comes with 0.9. For a build of your own, use --ignore.
  message: this release's builds have no kernels for {hardware.device.name} (compute capability {capability})
  checks:
    - {name: pascal, when: {capability: "<7"}, fix: Use a Volta card or a later one.}
    - {name: volta, versions: vllm>=0.20, when: {capability: ">=7,<7.5"}, fix: Use a release before 0.20.}
    - name: blackwell
      versions: vllm<0.9
      when: {capability: ">=10", not: {uses: torch>=2.7.0a0}}
      fix: Use vLLM 0.9 or later.

- code: device-uuid
  met_in: later
  platforms: [cuda]
  versions: vllm>=0.6.3,<0.24
  source: vllm platforms/interface.py, device_id_to_physical_device_id
  explanation: Before 0.24, vLLM reads CUDA_VISIBLE_DEVICES as whole numbers, and stops at a GPU's or a MIG UUID.
  when: {spec.env.CUDA_VISIBLE_DEVICES: {matches: ^(GPU|MIG)-}}
  message: this release cannot read a UUID in CUDA_VISIBLE_DEVICES
  fix: Name the device by its index, or give it to a container and unset the variable.
  options: [{env.CUDA_VISIBLE_DEVICES: null}]
