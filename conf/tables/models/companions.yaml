# What surrounds the transformer in each family's released pipelines, for --deep to build where the files are
# not at hand. Each holds the shapes that differ from its class's defaults.
# A name stands for that file of this folder.
flux:
  class: FluxPipeline
  text_encoder: &clip_l
    {model_type: clip_text_model, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
     num_hidden_layers: 12, projection_dim: 768}
  text_encoder_2: &t5_xxl
    {model_type: t5, d_model: 4096, d_ff: 10240, d_kv: 64, num_heads: 64, num_layers: 24,
     feed_forward_proj: gated-gelu, tie_word_embeddings: false}
  vae: &vae
    block_out_channels: [128, 256, 512, 512]
    down_block_types: [DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D]
    up_block_types: [UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D]
    latent_channels: 16
    layers_per_block: 2
    use_post_quant_conv: false
    use_quant_conv: false

qwen-image:
  class: QwenImagePipeline
  text_encoder: qwen2.5-vl-7b.json
  vae: {temperal_downsample: [false, true, true]}

sd3:
  class: StableDiffusion3Pipeline
  text_encoder: *clip_l
  text_encoder_2:
    {model_type: clip_text_model, hidden_size: 1280, intermediate_size: 5120, num_attention_heads: 20,
     num_hidden_layers: 32, projection_dim: 1280}
  text_encoder_3: *t5_xxl
  vae: *vae
