topic: "xDiT: releases and platforms"
kind: mirror
backends: [xdit]
rules:

- code: xdit-npu-release
  platforms: [npu]
  source: https://github.com/xdit-project/xDiT/pull/566
  explanation: |-
    Before 0.4.5 xfuser calls CUDA whatever the device: "Torch not compiled with CUDA enabled".

    0.4.5 brought dp, tp and cfg on one NPU node, and 0.5.0 Ulysses and ring.
  certain: &released {is_released: true}
  message: xfuser {versions.known.xfuser} {reason}
  options: [&upgrade {versions.xfuser: "{newest.xfuser}"}]
  exclusive: true
  checks:
    - name: no-npu
      versions: xfuser<0.4.5
      reason: "has no NPU support: it fails with 'Torch not compiled with CUDA enabled'"
      fix: Use 0.4.5 or later; Ulysses and ring need 0.5.0.
    - name: no-sequence-split
      versions: xfuser<0.5
      when: {sequence_ranks: ">1"}
      reason: has Ulysses and ring only on CUDA, and says that yunchang is missing
      fix: Use 0.5.0 or later.

- code: xdit-npu-pipefusion
  platforms: [npu]
  source: xfuser core/distributed/parallel_state.py
  explanation: Every xfuser release with NPU support asserts that PipeFusion is off there.
  when: {pasted: true, parallel.pipefusion: ">1"}
  message: xfuser asserts that PipeFusion is off on NPU
  fix: Use Ulysses, ring, tp or dp.
  options: [handed_over.pipefusion]

- code: xdit-platform
  source: xfuser envs.py, model_executor/models/runner_models/base_model.py
  explanation: |-
    xfuser needs an accelerator, and its runner and examples name CUDA devices.

    On NPU, call the library from a script, as `launch backend=xdit` does.
  when: {pasted: true}
  checks:
    - name: cpu
      when: {platform.name: cpu}
      message: xfuser does not import without an accelerator
      fix: Use `launch backend=diffusers`.
    - name: runner-on-npu
      when: {platform.name: npu, is_runner: true}
      certain: *released
      message: the xdit runner puts the model on cuda:N and times it with CUDA events, so it cannot run on NPU
      fix: Use `launch platform=npu` with model=flux, qwen-image or sd3.
    - name: example-on-npu
      severity: note
      when: {platform.name: npu, is_example: true}
      message: "{script_name} names cuda devices as published; it is assumed to say npu"

- code: xdit-too-old
  source: xfuser cli.py, model_executor/pipelines/pipeline_flux.py
  explanation: |-
    The `xdit` command came with xfuser 0.5.0, and PipeFusion for FLUX with 0.3.3.

    Our own worker is written for 0.4.5 and later.
  certain: *released
  options: [*upgrade]
  exclusive: true
  checks:
    - name: no-runner
      versions: xfuser<0.5.dev0
      when: {is_runner: true}
      message: xfuser {versions.known.xfuser} has no xdit command or runner
      fix: Use 0.5.0 or later.
    - name: flux-pipefusion
      versions: xfuser<0.3.3
      when: {spec.model.family: flux, parallel.pipefusion: ">1"}
      message: xfuser {versions.known.xfuser} refuses PipeFusion for FLUX
      fix: Use a later release.
    - name: our-worker
      versions: xfuser<0.4.5
      severity: warning
      when: {is_ours: true, platform.name: {not: npu}}
      message: our worker is not written for xfuser {versions.known.xfuser}
      fix: Use 0.4.5 or later.

- code: xdit-diffusers
  source: https://github.com/xdit-project/xDiT/issues/552
  explanation: |-
    xfuser wraps diffusers' attention classes, so a release fits only some diffusers releases.

    It declares no upper limit, so pip installs pairs that fail.
  when: {versions.not_assumed.diffusers: true}
  certain: &released_pair {is_released: true, versions.known.diffusers.is_devrelease: false}
  message: "xfuser {versions.known.xfuser} does not fit diffusers {versions.known.diffusers}: {reason}"
  fix: Install a pair that fits.
  exclusive: true
  checks:
    - name: apply-rope
      versions: xfuser<0.3.2
      when: {uses: diffusers>=0.31}
      reason: it imports apply_rope, which is gone
      options:
        - {versions.diffusers: 0.30.3}
        - *upgrade
        - &upgrade_both {versions.xfuser: "{newest.xfuser}", versions.diffusers: "{newest.diffusers}"}
    - name: below-0.30
      versions: xfuser<0.5
      when: {uses: diffusers<0.30}
      reason: it refuses that release as it starts
      options: [{versions.diffusers: 0.30.3}, *upgrade, *upgrade_both]
    - name: below-0.30.3
      versions: xfuser>=0.3.3,<0.5
      when: {uses: "diffusers>=0.30,<0.30.3"}
      reason: it refuses that release as it starts
      options: [{versions.diffusers: 0.31.0}, *upgrade, *upgrade_both]
    - name: below-0.33
      versions: xfuser>=0.5
      when: {uses: diffusers<0.33}
      reason: it refuses that release as it starts
      options: [{versions.diffusers: 0.35.2}, *upgrade, *upgrade_both]
    # The rest meet only a FLUX that xfuser wraps. A script of the user's own may not let it.
    - name: flux-single-processor
      versions: xfuser>=0.3.2,<0.4.5
      when:
        <<: &wraps_flux {spec.model.family: flux, any: [{splits_model: true}, {is_runner: true}]}
        uses: diffusers<0.31.dev0
      certain: &known_code {<<: *released_pair, any: [{uses_pipeline: true}, {is_runner: true}]}
      reason: it has no wrapper for FluxSingleAttnProcessor2_0
      options: [{versions.diffusers: 0.31.0}, *upgrade, *upgrade_both]
    - name: flux-latents
      versions: xfuser<0.4.1
      when: {<<: *wraps_flux, uses: "diffusers>=0.32,<0.35"}
      certain: *known_code
      reason: it takes FLUX's latents for twice their size
      options: [{versions.diffusers: 0.31.0}, *upgrade, *upgrade_both]
    - name: flux-attention
      versions: xfuser<0.4.5
      when: {<<: *wraps_flux, uses: diffusers>=0.35}
      certain: *known_code
      reason: it has no wrapper for FluxAttention
      options: [{versions.diffusers: 0.34.0}, *upgrade, *upgrade_both]
    - name: flux-unregistered
      versions: xfuser>=0.4.5,<0.5
      when: {<<: *wraps_flux, uses: diffusers<0.35.2}
      certain: *known_code
      reason: it registers its FLUX wrapper only from diffusers 0.35.2
      options: [{versions.diffusers: 0.35.2}, *upgrade, *upgrade_both]
    - name: flux-import
      versions: xfuser>=0.5
      when: {<<: *wraps_flux, uses: diffusers<0.35}
      certain: *known_code
      reason: its FLUX wrapper imports FluxAttention
      options: [{versions.diffusers: 0.35.2}, *upgrade, *upgrade_both]
