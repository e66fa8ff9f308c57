# Keys and their defaults are in launcher/spec.py.
defaults:
  - _self_
  - platform: null  # detected when left out
  - model: null
  - optional model_platform: ${model}_${platform}
  - parallel: null  # the model's own layout when left out
