# Any diffusers pipeline, by model.path, with its own defaults.
name: pipeline
family: pipeline
