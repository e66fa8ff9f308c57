"""How a row becomes a call of any diffusers pipeline, by what its class says of itself."""
