# By a pattern for the model's name: the releases with a TeaCache extractor, or null where none has one.
'z.image': vllm_omni>=0.14.0rc1
'flux\.?1|longcat.image': vllm_omni>=0.19.0rc1
'wan2|stable.diffusion.3|hunyuan.?video|ovis.image': null
