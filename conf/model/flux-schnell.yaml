# @package _global_
# Its card's settings are in conf/tables/recipes.yaml.
model:
  name: flux-schnell
  family: flux
  path: black-forest-labs/FLUX.1-schnell
  like: black-forest-labs/FLUX.1-schnell
