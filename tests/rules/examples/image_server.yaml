queue-unused:
  given: platform=cuda model=flux backend=vllm-omni workload=serve serve.queue=4
  miss: {given: backend=diffusers}
