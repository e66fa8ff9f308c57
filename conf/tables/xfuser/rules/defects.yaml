topic: known defects
kind: defect
rules:

- code: xdit-flux-pipefusion-cache
  versions: xfuser>=0.4.5,<0.5
  severity: error
  message: >-
    xfuser 0.4.5 splits FLUX's cached keys by one patch's length, so PipeFusion crashes on the first
    step after the warm-up ("split_with_sizes expects split_sizes to sum exactly to")
  fix: Use xfuser 0.5.0 or later, or Ulysses.
  source: https://github.com/xdit-project/xDiT/issues/600
  backends: [xdit]
  when:
    spec.model.family: flux
    parallel.pipefusion: ">1"
    parallel.ulysses: 1
    parallel.ring: 1
    settings.num-pipeline-patch: {not: 1}
    settings.warmup-steps: {not: ">=4"}  # such a warm-up may cover every step
  options: [{versions.xfuser: "0.7.0"}]

- code: xdit-sd3-pipefusion-cache
  versions: xfuser>=0.7.0,<0.7.1
  severity: warning
  message: >-
    xfuser 0.7.0 caches SD3's keys twice, in two shapes, so unless it is patched PipeFusion crashes on the
    first step after the warm-up ("The expanded size of the tensor")
  fix: Use xfuser 0.6.0, or `launch backend=xdit`, whose worker avoids it.
  source: xfuser model_executor/layers/attention_processor.py, usp.py
  backends: [xdit]
  platforms: [cuda]
  when:
    spec.model.family: sd3
    pasted.script: {matches: '^(?!.*run_xdit\.py$)'}
    parallel.pipefusion: ">1"
    parallel.ulysses: 1
    parallel.ring: 1
    settings.num-pipeline-patch: {not: 1}
  options: [{versions.xfuser: "0.6.0"}]

- code: xdit-sd35-medium
  versions: xfuser<0.4.4
  severity: warning
  message: >-
    this xfuser does not split the second attention of SD3.5-medium's blocks, so Ulysses, ring and
    PipeFusion paint a wrong picture
  fix: Use a later release.
  source: https://github.com/xdit-project/xDiT/issues/372
  backends: [xdit]
  when:
    spec.model.path: {matches: '3[._]5.medium'}
    parallel.world: ">1"
  options: [{versions.xfuser: "0.7.0"}]

- code: xdit-torch-too-old
  versions: xfuser>=0.4.5
  severity: warning
  message: >-
    xfuser from 0.4.5 imports torch.distributed.tensor.experimental, which torch has only from 2.5,
    though it declares 2.4.1
  fix: Install torch 2.5 or later.
  source: https://github.com/MeiGen-AI/MultiTalk/issues/203
  backends: [xdit]
  when:
    versions.known.torch: {matches: '^2\.[0-4]\.'}
  options: [{versions.torch: "2.7.1"}]

- code: xdit-sd3-parallel-vae-hang
  versions: xfuser==0.3.1
  severity: error
  message: only the last PipeFusion stage enters SD3's decoder, so the parallel VAE waits for ever for the others
  fix: Leave --use_parallel_vae out, or use a later release.
  source: https://github.com/xdit-project/xDiT/issues/271
  backends: [xdit]
  when: {spec.model.family: sd3, parallel.pipefusion: ">1", settings.use-parallel-vae: true}
  options: [{engine.args.use-parallel-vae: null}]
