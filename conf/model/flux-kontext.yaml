# @package _global_
# Edits the picture in --media. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: flux-kontext
  family: flux-kontext
  path: black-forest-labs/FLUX.1-Kontext-dev
  like: black-forest-labs/FLUX.1-Kontext-dev
