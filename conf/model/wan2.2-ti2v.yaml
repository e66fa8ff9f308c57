# @package _global_
# A video from text, or from --media too. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: wan2.2-ti2v
  family: wan2.2
  path: Wan-AI/Wan2.2-TI2V-5B-Diffusers
  like: Wan-AI/Wan2.2-TI2V-5B-Diffusers
