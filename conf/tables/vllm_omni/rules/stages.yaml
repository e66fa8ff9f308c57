topic: "vLLM-Omni: stages"
kind: mirror
backends: [vllm-omni]
rules:

- code: omni-cannot-plan
  kind: own
  source: launcher/backends/vllm_omni/planning.py
  explanation: |-
    A vLLM-Omni plan is one command on one node, with a deploy file of the form that 0.20 brought.

    `launch check` still judges commands of the older form. A diffusion model has no rehearsal here,
    since its dummy loader builds no pipeline.
  when: {pasted: false}
  message: vLLM-Omni cannot serve {recipe.title} with dummy weights, so there is no rehearsal
  fix: Rehearse the drivers and collectives with the diffusers backend.
  checks:
    - name: nodes
      when: {spec.platform.nodes: ">1"}
      message: vLLM-Omni is planned for one node, not {spec.platform.nodes}
      fix: Use one node, or start one server on each.
      options: [{platform.nodes: 1}]
    - name: older-form
      when: {is_legacy: true, any: [{spec.stages: true}, {stage_names: true}]}
      message: stages are planned as a deploy file with `stages`, which vllm-omni reads from 0.20
      fix: Use a later release, and no file in the `stage_args` form.
      options: [stated_releases_dropped]
    - name: rehearsal
      exclusive: true
      when: {spec.rehearse: true, spec.stages: false, spec.model.family: [flux, qwen-image, sd3]}
      options: [{backend: diffusers, workload: generate}]
    - {name: rehearsal-of-other-family, exclusive: true, when: {spec.rehearse: true, spec.stages: false}}

- code: omni-no-talker
  met_in: later
  versions: vllm_omni>=0.20,<0.22.1
  source: https://github.com/vllm-project/vllm-omni/issues/4223
  explanation: |-
    Qwen3-Omni's Thinking and Captioner checkpoints hold only the thinker.

    From 0.20 to 0.22 the pipeline starts all three stages anyway, and the talker crashes.
  when: {is_legacy: false, stage_names: true, lacks_voice: true}
  message: this checkpoint has no talker, and this release starts one for every Qwen3-Omni
  fix: Use vllm-omni 0.24 or later, or plain vLLM.
