# Pipelines that have no preset, in the form of launcher/workers/miniature/presets.yaml, whose anchors they use.
others:
  sdxl:
    class: StableDiffusionXLPipeline
    unet:
      class: UNet2DConditionModel
      sample_size: 8
      block_out_channels: [16, 32]
      layers_per_block: 1
      norm_num_groups: 4
      down_block_types: [DownBlock2D, CrossAttnDownBlock2D]
      up_block_types: [CrossAttnUpBlock2D, UpBlock2D]
      attention_head_dim: [2, 4]
      use_linear_projection: true
      cross_attention_dim: 48
      addition_embed_type: text_time
      addition_time_embed_dim: 8
      projection_class_embeddings_input_dim: 64
    text_encoder: *clip
    tokenizer: {class: bytes, max_length: 77}
    text_encoder_2: *half-clip
    tokenizer_2: {class: bytes, max_length: 77}
    vae: &four-channels {<<: *vae, latent_channels: 4, shift_factor: null}
    scheduler: {class: EulerDiscreteScheduler, beta_schedule: scaled_linear, beta_start: 0.00085, beta_end: 0.012}

  pixart:
    class: PixArtSigmaPipeline
    transformer:
      class: PixArtTransformer2DModel
      num_layers: 2
      num_attention_heads: 4
      attention_head_dim: 16
      cross_attention_dim: 64
      caption_channels: 32
      sample_size: 32
      interpolation_scale: 1
    text_encoder: *t5
    tokenizer: {class: bytes, max_length: 512}
    vae: *four-channels
    scheduler: {class: DPMSolverMultistepScheduler}

  chroma:
    class: ChromaPipeline
    transformer:
      class: ChromaTransformer2DModel
      num_layers: 1
      num_single_layers: 1
      num_attention_heads: 4
      attention_head_dim: 16
      axes_dims_rope: [4, 6, 6]
      joint_attention_dim: 32
      approximator_hidden_dim: 32
      approximator_layers: 1
    text_encoder: *t5
    tokenizer: {class: bytes, max_length: 512}
    vae: *vae
    scheduler: {class: FlowMatchEulerDiscreteScheduler, shift: 3.0}

  ltx:
    class: LTXPipeline
    transformer:
      class: LTXVideoTransformer3DModel
      num_layers: 2
      num_attention_heads: 4
      attention_head_dim: 16
      cross_attention_dim: 64
      caption_channels: 32
      in_channels: 8
      out_channels: 8
    text_encoder: *t5
    tokenizer: {class: bytes, max_length: 512}
    vae:
      class: AutoencoderKLLTXVideo
      latent_channels: 8
      block_out_channels: [8, 8, 8, 8]
      decoder_block_out_channels: [8, 8, 8, 8]
      layers_per_block: [1, 1, 1, 1, 1]
      decoder_layers_per_block: [1, 1, 1, 1, 1]
      patch_size: 1
    scheduler: *flow
