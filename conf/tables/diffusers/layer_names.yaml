# For the models whose formats we know in full: the other names that diffusers' converters take for
# a list of blocks, each with the model's own name for it. null is a list that is numbered otherwise.
# A model that is absent here is judged only by the names that it shares with a file.
# Source: diffusers loaders/lora_conversion_utils.py and loaders/single_file_utils.py.
FluxTransformer2DModel: &flux
  blocks: {double_blocks: transformer_blocks, single_blocks: single_transformer_blocks}
  encoders: [text_encoder]  # those that take a LoRA
Flux2Transformer2DModel: {<<: *flux, encoders: []}
QwenImageTransformer2DModel:
  blocks: {transformer_blocks: transformer_blocks}
  same_layers: true  # every format names a block's layers as the model does
  encoders: []
SD3Transformer2DModel:
  blocks: {joint_blocks: transformer_blocks}
  encoders: [text_encoder, text_encoder_2]
WanTransformer3DModel:
  blocks: {blocks: blocks}
  encoders: []
UNet2DConditionModel:
  blocks: {input_blocks: null, middle_block: null, output_blocks: null}
  encoders: [text_encoder, text_encoder_2]
