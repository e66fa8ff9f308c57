# @package _global_
# Edits the picture in --media. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: qwen-image-edit
  family: qwen-image-edit
  path: Qwen/Qwen-Image-Edit
  like: Qwen/Qwen-Image-Edit
