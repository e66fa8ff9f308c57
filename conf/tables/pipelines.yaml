# GiB at 16 bits of diffusion pipelines that have no recipe. `names` must match the whole last part of the
# model's path, so that a quantised copy under a longer name does not count.
# Transformers are counted from diffusers' classes. FLUX.2 reads only 30 of its encoder's 40 layers.
- {names: 'flux\.2-dev', transformer: 60.0, encoder: 32.0}
- {names: hunyuanvideo, transformer: 23.8, encoder: 13.9}
- {names: 'wan2\.1-[it]2v(-14b(-\d+p)?-diffusers)?', transformer: 26.6, encoder: 10.5}
- {names: 'wan2\.2-[it]2v(-a14b-diffusers)?', transformer: 26.6, encoder: 10.5, transformers: 2}
- {names: 'wan2\.2-ti2v(-5b-diffusers)?', transformer: 9.3, encoder: 10.5}
- {names: 'z-image(-turbo)?', transformer: 11.4, encoder: 7.2}
