video-frames:
  given: platform=cuda model=wan2.2 image.frames=80
  miss: {given: image.frames=81}
pipeline-media:
  given: platform=cuda model=qwen-image-edit
  miss: {given: [qwen-image-edit, qwen-image]}
pipeline-setting:
  given: platform=cuda model=flux image.frames=5
  miss: {given: [flux, wan2.2]}
pipeline-kind:
  given: platform=cuda model=pipeline model.path=/far/mine model.pipeline=StableAudioPipeline
  miss: {given: model.pipeline=SanaPipeline}
