# @package _global_
# Its card's settings are in conf/tables/recipes.yaml.
model:
  name: sd3
  family: sd3
  path: stabilityai/stable-diffusion-3-medium-diffusers
  like: stabilityai/stable-diffusion-3-medium-diffusers
