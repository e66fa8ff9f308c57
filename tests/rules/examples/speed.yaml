speed-unused:
  given: platform=cuda model=qwen-image backend=vllm-omni engine.cache=dbcache
  miss: {given: [vllm-omni, diffusers]}
cache-unsupported:
  given: platform=cuda model=sd3 engine.cache=dbcache +engine.args.skip_guidance_layers=[7]
  miss: {given: engine.cache=none}
cache-idle:
  given: platform=cuda model=flux engine.cache=dbcache image.steps=4
  miss: {given: image.steps=5}
compile-unsupported:
  given: platform=cuda model=flux engine.compile=true engine.offload=sequential
  miss: {given: engine.offload=group}
compiler-missing:
  given: platform=cpu model=flux engine.compile=true
  exported: {CXX: my++}
  miss: {files: {bin/my++: ""}}
