offload-mode:
  given: model=flux platform=cuda backend=xdit engine.offload=group
  miss: {given: [group, model]}
offload-with-tp:
  given: model=flux platform=cuda parallel=tp2 engine.offload=sequential
  miss: {given: [sequential, group]}
quantization-method:
  given: model=flux platform=npu engine.quantization=fp8
  miss: {given: [fp8, int8]}
quantization-with-tp:
  given: model=flux platform=cuda parallel=tp2 engine.quantization=nf4
  miss: {given: [nf4, fp8]}
quantized-checkpoint:
  given: model=flux platform=npu model.config=config.json
  files:
    config.json: >
      {"_class_name": "FluxTransformer2DModel", "num_attention_heads": 24, "attention_head_dim": 128,
       "num_layers": 19, "num_single_layers": 38, "quantization_config": {"quant_method": "bitsandbytes"}}
  miss: {given: [npu, cuda]}
tiling-without-vae:
  given: model=pipeline platform=cuda model.path=pixels engine.vae_tiling=true
  files:
    pixels/unet/config.json: {_class_name: UNet2DConditionModel, down_block_types: [DownBlock2D]}
    pixels/model_index.json: >
      {"_class_name": "IFPipeline", "unet": ["diffusers", "UNet2DConditionModel"],
       "scheduler": ["diffusers", "DDPMScheduler"]}
  miss: {given: [engine.vae_tiling=true, '']}
