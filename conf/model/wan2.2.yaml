# @package _global_
# Text to video. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: wan2.2
  family: wan2.2
  path: Wan-AI/Wan2.2-T2V-A14B-Diffusers
  like: Wan-AI/Wan2.2-T2V-A14B-Diffusers
