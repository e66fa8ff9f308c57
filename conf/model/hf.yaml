# Any language model, by model.path.
name: hf
family: language
