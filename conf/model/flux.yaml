# @package _global_
# Its card's settings are in conf/tables/recipes.yaml.
model:
  name: flux
  family: flux
  path: black-forest-labs/FLUX.1-dev
  like: black-forest-labs/FLUX.1-dev
