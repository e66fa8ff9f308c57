# @package _global_
# A video from the picture in --media. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: wan2.2-i2v
  family: wan2.2
  path: Wan-AI/Wan2.2-I2V-A14B-Diffusers
  like: Wan-AI/Wan2.2-I2V-A14B-Diffusers
