# Keys and their defaults are in launcher/core/spec.py.
defaults:
  - _self_
  - platform: null  # follows from platform.device when left out, or is detected
  - model: null
  - optional model_platform: null  # MODEL_PLATFORM, chosen once both are known
  - parallel: null  # the model's own layout when left out
