topic: "xDiT: layouts"
kind: mirror
backends: [xdit]
rules:

- code: xdit-cfg
  source: xfuser model_executor/pipelines/pipeline_flux.py
  explanation: |-
    CFG parallelism runs the guided and the unguided pass on two halves of the ranks.

    FLUX makes one pass, so its pipeline refuses it, and only after the weights have loaded.
  checks:
    - name: above-two
      when: {parallel.cfg: ">2"}
      message: there are two passes to share out, not {parallel.cfg}
      fix: Use cfg 2.
      options: [{parallel.cfg: 2}]
    - name: flux
      when: {parallel.cfg: 2, pasted: true, is_runner: false, spec.model.family: flux}
      # Scripts that patch the transformer themselves split the batch, which two prompts survive.
      certain: {any: [{uses_pipeline: true}, {prompt_count: 1}]}
      message: FLUX makes one pass per step, and xfuser refuses CFG parallelism for it
      fix: Give those ranks to Ulysses or PipeFusion.
      options: [handed_over.cfg]

- code: xdit-tp-with-sequence
  source: xfuser core/distributed/parallel_state.py
  explanation: |-
    With tp, Ulysses and ring exchange tokens between the wrong ranks, and the picture is wrong.

    xfuser puts tp innermost, while yunchang makes the Ulysses and ring groups of neighbouring ranks.
  when: {parallel.tp: ">1", sequence_ranks: ">1", is_runner: false}
  certain: {any: [{is_ours: true}, {is_example: true}]}
  message: >-
    xfuser mixes up the groups of tp {parallel.tp} with those of Ulysses and ring, and paints a wrong picture
    without an error
  fix: Use one or the other.
  options: [handed_over.tp]

- code: xdit-tp-idle
  source: xfuser model_executor/models/transformers/transformer_sd3.py
  explanation: xfuser accepts tp for SD3 but splits none of its layers. Our own worker splits the feed-forwards.
  when: {parallel.tp: ">1", spec.model.family: sd3, is_ours: false}
  severity: note
  message: xfuser splits no SD3 layer for tp, so every tp rank does the same work
  fix: --use_cfg_parallel or Ulysses puts those ranks to use.

- code: xdit-negative-prompt
  source: xfuser model_executor/pipelines/pipeline_flux.py
  explanation: Once FLUX is split, xfuser runs its own denoising loop, which takes a negative prompt and drops it.
  when: {spec.model.family: flux, spec.negative_prompt: {not: null}, is_ours: true, splits_model: true}
  message: xfuser's FLUX would drop the negative prompt
  fix: Leave it out, or use the diffusers backend.
  options: [{backend: diffusers}]
