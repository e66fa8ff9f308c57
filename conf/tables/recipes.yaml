# All that a model family brings: which backend runs which axes on which platforms, in order of preference,
# and for a diffusion model its classes, its checkpoints' settings and what the engines do with it.
# launcher/core/recipe.py says what each field means. Only `title`, `output` and `routes` are required.
# A checkpoint whose name states its steps, as in "8steps", is taken at its word.

# Any diffusers pipeline. All about it follows from its own files.
pipeline:
  title: this pipeline
  output: image
  routes:
    - &diffusers
      backend: diffusers
      platforms: [cuda, npu, cpu]
      axes: [dp, tp, cfg, ulysses, ring]
      evidence: run on cpu with small weights; cuda and npu checked against source
      serves: true

flux: &flux
  title: FLUX
  output: image
  names: flux[._-]?1|flux[_-](dev|schnell)|^flux$
  like: black-forest-labs/FLUX.1-dev
  classes: Flux(?!\d)
  pipeline: FluxPipeline
  stands_in_for: Flux(?!Fill|Control)
  size: [1024, 1024]
  side_multiple: 16
  checkpoints:
    - {title: a de-distilled FLUX, names: 'de.?distill|openflux|libreflux', steps: 28, guidance: 0}
    - {title: FLUX.1-schnell, names: schnell, steps: 4, guidance: 0, guidance_input: false, text_tokens: 256}
    - {title: a step-distilled FLUX.1-dev, names: 'turbo|hyper|lightning', steps: 8, guidance: 3.5}
    - {title: FLUX.1-Krea-dev, names: krea, steps: 28, guidance: 4.5}
    - &kontext {title: FLUX.1-Kontext-dev, names: kontext, steps: 28, guidance: 2.5, pipeline: FluxKontextPipeline}
    - {title: FLUX.1-dev, steps: 28, guidance: 3.5}
  block_squares: [36, 15]
  parts:
    text_encoder: &clip_l
      kind: CLIPTextModel
      gib: 0.23
      config: {model_type: clip_text_model, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
               num_hidden_layers: 12, projection_dim: 768}
    text_encoder_2: &t5_xxl
      kind: T5EncoderModel
      gib: 8.87
      config: {model_type: t5, d_model: 4096, d_ff: 10240, d_kv: 64, num_heads: 64, num_layers: 24,
               feed_forward_proj: gated-gelu, tie_word_embeddings: false}
    vae: &vae
      kind: AutoencoderKL
      gib: 0.16
      config:
        block_out_channels: [128, 256, 512, 512]
        down_block_types: [DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D, DownEncoderBlock2D]
        up_block_types: [UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D, UpDecoderBlock2D]
        latent_channels: 16
        layers_per_block: 2
        use_post_quant_conv: false
        use_quant_conv: false
  omni:
    features: {tp: vllm_omni>=0.14.0, cfg: vllm_omni>=0.14.0, hsdp: vllm_omni>=0.17}
    splits_encoder: vllm_omni>=0.17.0rc0
    encoder_heads: 64
    checks_encoder_heads: vllm_omni>=0.18.0rc1
  xdit: {examples: [flux_example.py, flux_usp_example.py], splits_text: true}
  routes:
    - &diffusers_first {<<: *diffusers, gives_way: [cfg, serve, bench]}
    - &xdit
      backend: xdit
      platforms: [cuda]
      axes: [dp, tp, ulysses, ring, pipefusion]
      evidence: run on gloo with small weights and a CPU attention kernel; cuda and npu checked against source
      lacks: &no_cfg {cfg: "xfuser's FLUX makes one pass per step, so there is no second pass to run beside it"}
      lacks_keys: [model.pipeline, model.lora, model.transformer, media, engine.cache, engine.compile,
                   engine.quantization, engine.offload=encoder, engine.offload=group]
    - <<: *xdit
      platforms: [npu]
      axes: [dp, tp, ulysses, ring]
      lacks: {<<: *no_cfg, pipefusion: &npu_pipefusion xfuser asserts that PipeFusion is off on NPU}
    - &omni
      backend: vllm-omni
      platforms: [cuda, npu]
      axes: [tp, cfg]
      evidence: &config_only the engine's parser and config accept the plan; never run
      lacks:
        dp: &omni_dp vLLM-Omni's dp ranks would all work on the same request; start one server for each replica
        ulysses: &ignored vLLM-Omni would start with only a warning, and not split the sequence
        ring: *ignored
      serves: true
      lacks_keys: [model.pipeline, model.lora, model.transformer, prompt_file, image.count, image.format,
                   engine.cache, engine.compile, engine.quantization=nf4, engine.offload=encoder,
                   engine.offload=group, serve.queue]
      lacks_keys_serving: [image, negative_prompt]

flux-kontext:
  <<: *flux
  title: FLUX.1-Kontext
  names: null
  pipeline: FluxKontextPipeline
  stands_in_for: FluxPipeline
  checkpoints: [{<<: *kontext, names: null}]
  routes: [*diffusers]

flux2:
  title: FLUX.2
  output: image
  classes: Flux2
  pipeline: Flux2Pipeline
  side_multiple: 16
  checkpoints:
    - &klein_base {title: FLUX.2-klein-base, names: 'flux.?2.klein.base', steps: 50, guidance: 4,
                   pipeline: Flux2KleinPipeline}
    - &klein {title: FLUX.2-klein, names: 'flux.?2.klein', steps: 4, guidance: 1, pipeline: Flux2KleinPipeline}
    - &flux2_dev {title: FLUX.2-dev, steps: 50, guidance: 4}
  block_squares: [26, 13]
  least_width: 6144
  parts:
    text_encoder: {kind: Mistral3ForConditionalGeneration, gib: 44.72}
    vae: {kind: AutoencoderKLFlux2, gib: 0.16}
  routes:
    - <<: *diffusers
      axes: [dp, tp, ulysses, ring]
      lacks: {cfg: "FLUX.2-dev makes one pass per step. For klein-base, use model=pipeline"}

qwen-image: &qwen_image
  title: Qwen-Image
  output: image
  names: qwen[_-]?image
  classes: QwenImage(?!\d)
  pipeline: QwenImagePipeline
  stands_in_for: QwenImage(?!Layered)
  size: [1024, 1024]
  side_multiple: 16
  checkpoints:
    - &lightning {title: Qwen-Image-Lightning, names: lightning, steps: 8, guidance: 1}
    - &rapid {title: a step-distilled Qwen-Image, names: 'turbo|rapid', steps: 4, guidance: 1}
    - {title: Qwen-Image-Distill, names: distill, steps: 15, guidance: 1}
    - &edit_plus {title: Qwen-Image-Edit-2509, names: 'image.edit.(25\d\d|plus)', steps: 40, guidance: 4,
                  pipeline: QwenImageEditPlusPipeline}
    - &edit {title: Qwen-Image-Edit, names: image.edit, steps: 50, guidance: 4, pipeline: QwenImageEditPipeline}
    - {title: Qwen-Image-Layered, names: image.layered, steps: 50, guidance: 4, pipeline: QwenImageLayeredPipeline}
    - {title: Qwen-Image, steps: 50, guidance: 4}
  block_squares: [36, 15]
  parts:
    text_encoder: {kind: Qwen2_5_VLForConditionalGeneration, gib: 15.45, config: qwen2.5-vl-7b.json}
    vae: {kind: AutoencoderKLQwenImage, gib: 0.24, config: {temperal_downsample: [false, true, true]}}
  overflows_float16: true
  omni:
    features: {ulysses: vllm_omni>=0.12.0rc1, ring: vllm_omni>=0.12.0rc1, tp: vllm_omni>=0.14.0rc1,
               cfg: vllm_omni>=0.14.0rc1, hsdp: vllm_omni>=0.19, steps: vllm_omni>=0.18.0rc1}
    drops_vision: vllm_omni>=0.19.0rc0
    vision_share: 0.082
  routes:
    - *diffusers_first
    - {<<: *omni, platforms: [cuda], axes: [tp, cfg, ulysses, ring], lacks: {dp: *omni_dp}}
    - <<: *omni
      platforms: [npu]
      axes: [tp, cfg, ulysses]
      lacks: {dp: *omni_dp, ring: vLLM-Omni's ring attention calls an operator that NPU lacks}

qwen-image-edit:
  <<: *qwen_image
  title: Qwen-Image-Edit
  names: null
  pipeline: QwenImageEditPipeline
  stands_in_for: null
  checkpoints: [*lightning, *rapid, *edit_plus, {<<: *edit, names: null}]
  routes: [*diffusers]

sd3:
  title: SD3
  output: image
  names: stable[_-]diffusion[_-]3|^sd3
  classes: SD3|StableDiffusion3
  pipeline: StableDiffusion3Pipeline
  stands_in_for: StableDiffusion3
  size: [1024, 1024]
  side_multiple: 16
  checkpoints:
    - {title: SD3.5-medium-turbo, names: 'medium.?turbo|3[._]?5m.?turbo', steps: 8, guidance: 1.5}
    - {title: SD3.5-large-turbo, names: turbo, steps: 4, guidance: 0}
    - {title: SD3.5-large, names: '3[._-]?5.?large', steps: 28, guidance: 3.5}
    - {title: SD3.5-medium, names: '3[._-]?5.?medium', steps: 40, guidance: 4.5}
    - {title: SD3-medium, steps: 28, guidance: 7}
  block_squares: [36, 15]
  parts:
    text_encoder: {<<: *clip_l, kind: CLIPTextModelWithProjection}
    text_encoder_2:
      kind: CLIPTextModelWithProjection
      gib: 1.29
      config: {model_type: clip_text_model, hidden_size: 1280, intermediate_size: 5120, num_attention_heads: 20,
               num_hidden_layers: 32, projection_dim: 1280}
    text_encoder_3: *t5_xxl
    vae: *vae
  own_attention: true
  omni: {features: {tp: vllm_omni>=0.15, cfg: vllm_omni>=0.14.0}}
  xdit: {examples: [sd3_example.py], runner_uses_pipeline: true, fixed_text_length: true}
  routes:
    - <<: *diffusers_first
      axes: [dp, cfg]
      lacks: {tp: &no_plan neither diffusers nor cache-dit has a plan for its transformer, ulysses: *no_plan,
              ring: *no_plan}
    - {<<: *xdit, axes: [dp, tp, cfg, ulysses, ring, pipefusion], lacks: {}}
    - {<<: *xdit, platforms: [npu], axes: [dp, tp, cfg, ulysses, ring], lacks: {pipefusion: *npu_pipefusion}}
    - *omni

wan2.2:
  title: Wan
  output: image
  classes: Wan
  pipeline: WanPipeline
  side_multiple: 16
  checkpoints:
    - &wan21
      title: Wan2.1-T2V
      names: 'wan.?2.?1.t2v'
      steps: 50
      guidance: 5
      frames: 81
      fps: 16
      negative_prompt: "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，\
        JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，手指融合，\
        静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"
    - <<: *wan21
      title: Wan2.2-TI2V-5B
      names: ti2v
      size: [704, 1280]
      frames: 121
      fps: 24
      index: {expand_timesteps: true}
      vae: {scale_factor_spatial: 16, base_dim: 160, decoder_base_dim: 256, z_dim: 48, is_residual: true,
            in_channels: 12, out_channels: 12, patch_size: 2}
    - {<<: *wan21, title: Wan2.1-I2V, names: 'wan.?2.?1.i2v', pipeline: WanImageToVideoPipeline}
    - <<: *wan21
      title: Wan2.2-I2V-A14B
      names: i2v
      steps: 40
      guidance: 3.5
      pipeline: WanImageToVideoPipeline
      index: {boundary_ratio: 0.9, transformer_2: [diffusers, WanTransformer3DModel]}
    - <<: *wan21
      title: Wan2.2-T2V-A14B
      names: null
      size: [720, 1280]
      steps: 40
      guidance: 4
      guidance_args: {guidance-scale-2: 3}
      index: {boundary_ratio: 0.875, transformer_2: [diffusers, WanTransformer3DModel]}
  arguments_need: {guidance-scale-2: boundary_ratio}
  block_squares: [8, 0]  # and the feed-forward that its config states
  parts:
    text_encoder:
      kind: UMT5EncoderModel
      gib: 10.58
      config: {model_type: umt5, vocab_size: 256384, d_model: 4096, d_ff: 10240, d_kv: 64, num_heads: 64,
               num_layers: 24, feed_forward_proj: gated-gelu}
    vae: {kind: AutoencoderKLWan, gib: 0.24, config: {scale_factor_spatial: 8, scale_factor_temporal: 4}}
  routes: [*diffusers]

qwen3-omni:
  title: Qwen3-Omni
  output: speech
  names: qwen3[_-]omni
  like: Qwen/Qwen3-Omni-30B-A3B-Instruct
  routes:
    - <<: *omni
      axes: [tp]
      lacks:
        dp: replicas belong to a stage, as in +stages.talker.args.num_replicas=2
        ep: it belongs to a stage, as in +stages.thinker.args.enable_expert_parallel=true
      lacks_keys: []
      lacks_keys_serving: []

# Any Hugging Face language model. What differs between them follows from their configs.
language:
  title: a language model
  output: text
  routes:
    - &vllm {backend: vllm, platforms: [cuda], axes: [tp, pp, dp, ep, dcp, pcp], evidence: *config_only, serves: true}
    - {<<: *vllm, platforms: [npu], evidence: checked against source}
    - {<<: *vllm, platforms: [cpu], axes: [tp, pp, dp, ep], evidence: run with SmolLM2 on a CPU build of vLLM}

# A model of no known family, in a pasted command or on vLLM-Omni. Only its engine's own rules apply.
other:
  title: this model
  output: image
  routes: []
  checkpoints:
    - *klein_base
    - *klein
    - {<<: *flux2_dev, names: 'flux.?2.dev'}
    - {title: Z-Image-Turbo, names: '\bz.image.turbo', steps: 9, guidance: 0}
