devices-busy:
  beside: platform=cuda platform.devices=1 model=smollm2 engine.memory_fraction=0.6
  given: platform=cuda platform.devices=1 model=smollm2 engine.memory_fraction=0.5
  miss: {given: engine.memory_fraction=0.4}
memory-together:
  beside: platform=cpu model=smollm2
  given: platform=cpu model=smollm2 platform.memory_gib=4
  miss: {given: platform.memory_gib=16}
name-twice:
  beside: platform=cpu model=smollm2 serve.name=chat
  given: platform=cpu model=smollm2 serve.name=chat
  miss: {given: serve.name=code}
