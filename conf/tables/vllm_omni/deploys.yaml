# What vLLM-Omni bundles for each staged family: deploy/qwen3_omni_moe.yaml, and stage_configs/ before 0.20.
# `stages` names the pipeline's stages in the order of their ids. Each release lists what it changed.
qwen3-omni:
  file: qwen3_omni_moe.yaml
  stages: [thinker, talker, code2wav]
  releases:
    vllm_omni>=0.11.0rc1:
      async_chunk: false
      stages:
        "0": {devices: "0,1", tensor_parallel_size: 2, gpu_memory_utilization: 0.6, enforce_eager: true}
        "1": {devices: "1", gpu_memory_utilization: 0.3, enforce_eager: true}
        "2": {devices: "0", gpu_memory_utilization: 0.1, enforce_eager: true}
    vllm_omni>=0.14.0:
      stages:
        "0": {devices: "0", tensor_parallel_size: 1, gpu_memory_utilization: 0.9}
        "1": {gpu_memory_utilization: 0.6}
        "2": {devices: "1"}
    vllm_omni>=0.16.0rc1:
      stages:
        "0": {enforce_eager: false}
        "1": {enforce_eager: false}
      platforms:
        npu:
          stages:
            "0": {devices: "0,1", tensor_parallel_size: 2, gpu_memory_utilization: 0.6}
            "1": {devices: "2", gpu_memory_utilization: 0.6, enforce_eager: true}
            "2": {devices: "2", gpu_memory_utilization: 0.3}
    vllm_omni>=0.20.0rc1:
      async_chunk: true
      connectors:
        connector_of_shared_memory:
          name: SharedMemoryConnector
          extra: {codec_chunk_frames: 25, codec_left_context_frames: 25}
      stages:
        "0":
          <<: &each {max_num_seqs: 64, trust_remote_code: true, enable_prefix_caching: false}
          tensor_parallel_size: null
          enforce_eager: null
          max_num_batched_tokens: 32768
          default_sampling_params:
            {temperature: 0.4, top_p: 0.9, top_k: 1, max_tokens: 2048, seed: 42, repetition_penalty: 1.05}
        "1":
          <<: *each
          enforce_eager: null
          max_num_batched_tokens: 32768
          input_connectors: {from_stage_0: connector_of_shared_memory}
          default_sampling_params: {temperature: 0.9, top_k: 50, max_tokens: 4096, seed: 42, repetition_penalty: 1.05}
        "2":
          <<: *each
          max_num_batched_tokens: 51200
          async_scheduling: false
          input_connectors: {from_stage_1: connector_of_shared_memory}
          default_sampling_params:
            {temperature: 0.0, top_p: 1.0, top_k: -1, max_tokens: 65536, seed: 42, repetition_penalty: 1.1}
      platforms:
        npu:
          stages:
            "0": {max_num_batched_tokens: 8192}
            "1": {max_num_batched_tokens: 8192, enforce_eager: null}
    vllm_omni>=0.22.0rc1:
      connectors: {connector_of_shared_memory: {extra: {initial_codec_chunk_frames: 4}}}
      stages:
        "0":
          default_sampling_params: {temperature: 0.0, top_p: null, top_k: null, seed: null, repetition_penalty: null}
        "2": {max_num_batched_tokens: 65536, enforce_eager: false, enable_chunked_prefill: false}
    vllm_omni>=0.24.0rc1:
      platforms:
        npu:
          stages:
            "0": &piecewise {compilation_config: {cudagraph_mode: PIECEWISE}}
            "1": *piecewise
            "2": *piecewise
    vllm_omni>=0.26.0rc1:
      stages:
        "1": {default_sampling_params: {seed: null}}
        "2": {default_sampling_params: {seed: null}}
    vllm_omni>=0.28.0rc1:
      platforms:
        cuda:
          stages:
            "0": {compilation_config: {custom_ops: [+rotary_embedding]}}
    vllm_omni>=0.30.0rc1:
      stages:
        "0": {moe_backend: triton}
        "1": {moe_backend: triton, default_sampling_params: {seed: 42}}
