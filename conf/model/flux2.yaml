# @package _global_
# From text, or with pictures in --media. Its card's settings are in conf/tables/recipes.yaml.
model:
  name: flux2
  family: flux2
  path: black-forest-labs/FLUX.2-dev
  like: black-forest-labs/FLUX.2-dev
