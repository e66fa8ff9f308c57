# @package _global_
model:
  name: sd3
  family: sd3
  path: stabilityai/stable-diffusion-3-medium-diffusers
  like: stabilityai/stable-diffusion-3-medium-diffusers
image:
  steps: 28
  guidance: 7.0
