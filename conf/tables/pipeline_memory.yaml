# What the memory estimate knows of a pipeline's classes. Each share is of the released model's weights.

# What `engine.quantization` leaves at 16 bits, mostly modulation layers inside the norms.
unquantised:
  default: 0.3
  FluxTransformer2DModel: 0.28
  Flux2Transformer2DModel: 0.02
  QwenImageTransformer2DModel: 0.01
  SD3Transformer2DModel: 0.35
  WanTransformer3DModel: 0.02

# Text encoders that tp splits if it divides `heads`. Embeddings, output layer and vision tower stay `whole`.
split_encoders:
  T5EncoderModel: {heads: 64, whole: 0.03}
  UMT5EncoderModel: {heads: 64, whole: 0.19}
  Qwen2_5_VLForConditionalGeneration: {heads: 4, whole: 0.22}
  Mistral3ForConditionalGeneration: {heads: 8, whole: 0.08}
  Qwen3Model: {heads: 8, whole: 0.1}
  Qwen3ForCausalLM: {heads: 8, whole: 0.16}

float32_vaes: [AutoencoderKLAllegro, AutoencoderKLWan]
