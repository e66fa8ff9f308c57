# Each miniature: its pipeline's class, and the arguments of that class. An argument with a `class` is a
# component, and the rest of its keys are its config. Head counts are the real models'.
shared:
  clip: &clip
    class: CLIPTextModel
    vocab_size: 258
    hidden_size: 32
    intermediate_size: 32
    projection_dim: 32
    num_hidden_layers: 2
    num_attention_heads: 2
    bos_token_id: 256
    pad_token_id: 256
    eos_token_id: 257
  half-clip: &half-clip
    {<<: *clip, class: CLIPTextModelWithProjection, hidden_size: 16, intermediate_size: 16, projection_dim: 16}
  t5: &t5 {class: T5EncoderModel, vocab_size: 258, d_model: 32, d_ff: 32, d_kv: 16, num_heads: 2, num_layers: 1}
  vae: &vae
    class: AutoencoderKL
    down_block_types: [DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D]
    up_block_types: [UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D]
    block_out_channels: [8, 8, 16, 16]
    norm_num_groups: 4
    latent_channels: 16
    scaling_factor: 1.0
    shift_factor: 0.0
    use_quant_conv: false
    use_post_quant_conv: false
  flow: &flow {class: FlowMatchEulerDiscreteScheduler, use_dynamic_shifting: true}

miniatures:
  flux: &flux
    class: FluxPipeline
    transformer: &flux-transformer
      class: FluxTransformer2DModel
      num_layers: 1
      num_single_layers: 1
      num_attention_heads: 24
      attention_head_dim: 16
      axes_dims_rope: [4, 6, 6]
      joint_attention_dim: 32
      pooled_projection_dim: 32
      guidance_embeds: true
    text_encoder: *clip
    tokenizer: {class: bytes, max_length: 77}
    text_encoder_2: *t5
    tokenizer_2: {class: bytes, max_length: 512}
    vae: *vae
    scheduler: *flow

  flux-schnell:
    <<: *flux
    transformer: {<<: *flux-transformer, guidance_embeds: false}
    scheduler: {class: FlowMatchEulerDiscreteScheduler}

  flux-kontext:
    <<: *flux
    class: FluxKontextPipeline
    vae: {<<: *vae, mid_block_add_attention: false}  # It encodes a megapixel, whatever it is given.

  flux2:
    class: Flux2Pipeline
    transformer:
      class: Flux2Transformer2DModel
      num_layers: 1
      num_single_layers: 1
      num_attention_heads: 48
      attention_head_dim: 16
      axes_dims_rope: [4, 4, 4, 4]
      in_channels: 64
      joint_attention_dim: 48
      mlp_ratio: 1.0
    text_encoder:
      class: Mistral3ForConditionalGeneration
      text_config:
        model_type: mistral
        vocab_size: 258
        hidden_size: 16
        intermediate_size: 16
        num_hidden_layers: 30  # The pipeline reads layers 10, 20 and 30.
        num_attention_heads: 2
        num_key_value_heads: 2
        head_dim: 8
        initializer_range: 0.2
      vision_config:
        {model_type: pixtral, hidden_size: 16, intermediate_size: 16, num_hidden_layers: 1, num_attention_heads: 2, head_dim: 8}
    tokenizer: {class: bytes, max_length: 512}
    vae: {class: AutoencoderKLFlux2, block_out_channels: [8, 8, 16, 16], norm_num_groups: 4, latent_channels: 16}
    scheduler: *flow

  qwen-image: &qwen-image
    class: QwenImagePipeline
    transformer:
      class: QwenImageTransformer2DModel
      num_layers: 2
      num_attention_heads: 24
      attention_head_dim: 16
      axes_dims_rope: [4, 6, 6]
      joint_attention_dim: 32
    text_encoder: &qwen-vl
      class: Qwen2_5_VLForConditionalGeneration
      text_config: &qwen-text
        vocab_size: 258
        hidden_size: 32
        intermediate_size: 32
        num_hidden_layers: 1
        num_attention_heads: 2
        num_key_value_heads: 2
        rope_scaling: {rope_type: default, mrope_section: [2, 3, 3]}
        bos_token_id: null
        eos_token_id: 257
      vision_config: {depth: 1, hidden_size: 16, intermediate_size: 16, num_heads: 2, out_hidden_size: 32}
    tokenizer: {class: bytes, max_length: 2048}
    vae: {class: AutoencoderKLQwenImage, base_dim: 8, dim_mult: [1, 1, 2, 2], num_res_blocks: 1}
    scheduler: *flow

  qwen-image-edit: &qwen-image-edit
    <<: *qwen-image
    class: QwenImageEditPipeline
    text_encoder:
      <<: *qwen-vl
      text_config: {<<: *qwen-text, vocab_size: 262}
      vision_start_token_id: 258
      vision_end_token_id: 259
      image_token_id: 260
      video_token_id: 261
    processor:
      class: Qwen2VLProcessor
      tokenizer:
        class: bytes
        max_length: 2048
        special: ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
      image_processor: {class: Qwen2VLImageProcessor, size: {shortest_edge: 3136, longest_edge: 12544}}
      video_processor: {class: Qwen2VLVideoProcessor}

  qwen-image-edit-plus: {<<: *qwen-image-edit, class: QwenImageEditPlusPipeline}

  sd3:
    class: StableDiffusion3Pipeline
    transformer:
      class: SD3Transformer2DModel
      num_layers: 2
      num_attention_heads: 24
      attention_head_dim: 16
      caption_projection_dim: 384
      joint_attention_dim: 32
      pooled_projection_dim: 32
      pos_embed_max_size: 192
    text_encoder: *half-clip
    tokenizer: {class: bytes, max_length: 77}
    text_encoder_2: *half-clip
    tokenizer_2: {class: bytes, max_length: 77}
    text_encoder_3: *t5
    tokenizer_3: {class: bytes, max_length: 512}
    vae: *vae
    scheduler: {class: FlowMatchEulerDiscreteScheduler, shift: 3.0}

  wan: &wan
    class: WanPipeline
    transformer: &wan-transformer
      class: WanTransformer3DModel
      num_layers: 2
      num_attention_heads: 40
      attention_head_dim: 16
      text_dim: 32
      ffn_dim: 320
    transformer_2: *wan-transformer
    boundary_ratio: 0.875  # Of two steps, each transformer takes one.
    text_encoder: {<<: *t5, class: UMT5EncoderModel}
    tokenizer: {class: bytes, max_length: 512}
    vae: {class: AutoencoderKLWan, base_dim: 8, dim_mult: [1, 1, 2, 2], num_res_blocks: 1}
    scheduler:
      {class: UniPCMultistepScheduler, prediction_type: flow_prediction, use_flow_sigmas: true, flow_shift: 3.0}

  wan-i2v:
    <<: *wan
    class: WanImageToVideoPipeline
    transformer: {<<: *wan-transformer, in_channels: 36}
    transformer_2: {<<: *wan-transformer, in_channels: 36}
    boundary_ratio: 0.9

  wan-ti2v:
    <<: *wan
    transformer: {<<: *wan-transformer, num_attention_heads: 24}
    transformer_2: null
    boundary_ratio: null
    expand_timesteps: true
