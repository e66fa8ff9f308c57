lora-settings:
  given: platform=cuda model=flux model.lora=a/b model.lora_scale=[1,2]
  miss: {given: model.lora_scale=0.7}
lora-files:
  given: platform=cuda model=flux model.lora=a.safetensors
  files: {a.safetensors: "version https://git-lfs.github.com/spec/v1"}
  miss:
    files:
      a.safetensors: &for_flux "\0\x01\0\0\0\0\0\0{\"double_blocks.0.q.lora_A.weight\":{\"shape\":[4,3072],\"data_offsets\":[0,0]},\"double_blocks.0.q.lora_B.weight\":{\"shape\":[3072,4],\"data_offsets\":[0,0]}}                                                                                                           "
lora-mismatch:
  given: platform=cuda model=qwen-image model.lora=a.safetensors
  files: {a.safetensors: *for_flux}
  miss: {given: [qwen-image, flux]}
transformer-file:
  given: platform=cuda model=flux model.transformer=a.safetensors
  files: {a.safetensors: *for_flux}
  miss:
    files:
      a.safetensors: "\x3a\0\0\0\0\0\0\0{\"img_in.weight\":{\"shape\":[3072,64],\"data_offsets\":[0,0]}}"
transformer-mismatch:
  given: platform=cuda model=flux model.transformer_2=a/b/c.gguf
  miss: {given: [flux, wan2.2]}
gguf-settings:
  given: platform=cuda model=flux model.transformer=a/b/c.gguf parallel=tp2
  miss: {given: [tp2, usp2]}
weight-files-unused:
  given: platform=cuda model=flux model.lora=a/b backend=xdit
  miss: {given: [xdit, diffusers]}
single-file-path:
  given: platform=cuda model=flux model.path=flux.gguf
  miss: {given: [model.path, model.transformer]}
