# @package _global_
model:
  name: flux
  family: flux
  path: black-forest-labs/FLUX.1-dev
  like: black-forest-labs/FLUX.1-dev
image:
  steps: 28
  guidance: 3.5
