# What xfuser's pipelines cannot do, and the heads of models whose config is often not at hand.
# `names` is a pattern for the last part of the model's path; the first entry that matches counts.
# `rows`: xfuser deals out rows of 16 pixels, at exactly the height that was asked for.
- {title: CogVideoX-2b, names: 'cogvideox.?2b', heads: 30, rows: true, lacks: [pipefusion, use-parallel-vae]}
- {title: CogVideoX-5b, names: cogvideox.*5b, heads: 48, rows: true, lacks: [pipefusion, use-parallel-vae]}
- {title: ConsisID, names: consisid, heads: 48, rows: true, lacks: [pipefusion, use-parallel-vae]}
- {title: HunyuanDiT, names: 'hunyuan.?dit', heads: 16}
- {title: HunyuanVideo 1.5, names: 'hunyuan.?video.?1[._]5', heads: 16, lacks: [pipefusion]}
- {title: HunyuanVideo, names: 'hunyuan.?video', heads: 24, lacks: [pipefusion]}
- {title: Latte, names: ^latte, heads: 16}
- {title: Lumina 2, names: 'lumina(.image)?.?2', heads: 24, lacks: [pipefusion]}
- {title: PixArt, names: pixart, heads: 16}
- {title: SDXL, names: stable.diffusion.xl|^sdxl, lacks: [dp, tp, ulysses, ring, pipefusion]}
- {title: Wan 1.3B, names: ^wan.*1\.3b, heads: 12, lacks: [pipefusion]}
- {title: Wan 5B, names: ^wan.*ti2v, heads: 24, lacks: [pipefusion]}
- {title: Wan 14B, names: '^wan.*14b|^wan2\.[12](-distilled)?-[it]2v$', heads: 40, lacks: [pipefusion]}
- {title: FLUX.2, names: 'flux.?2.dev', heads: 48}
- {title: FLUX.2 klein 9B, names: 'flux.?2.klein.*9b', heads: 32}
- {title: FLUX.2 klein 4B, names: 'flux.?2.klein.*4b', heads: 24}
