# @package _global_
# Its card's settings are in conf/tables/recipes.yaml.
model:
  name: qwen-image
  family: qwen-image
  path: Qwen/Qwen-Image
  like: Qwen/Qwen-Image
