cfg-degree:
  given: model=qwen-image backend=diffusers platform=cuda parallel.cfg=4
  miss: {given: [cfg=4, cfg=2]}
plan-unchecked:
  given: model=pipeline model.path=./mine platform=cuda parallel=usp2
  files:
    mine/model_index.json: {_class_name: FluxPipeline, transformer: [diffusers, LaterTransformer2DModel]}
    mine/transformer/config.json: {_class_name: LaterTransformer2DModel, num_attention_heads: 4, num_layers: 2}
  miss: {given: [usp2, dp2]}
