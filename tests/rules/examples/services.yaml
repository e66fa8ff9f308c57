name-invalid:
  given: model=smollm2 platform=cpu serve.name=../chat
  miss: {given: serve.name=chat_1.5-b}
restarts-unused:
  given: model=smollm2 platform=cpu serve.restarts=3 workload=bench
  miss: {given: workload=serve}
name-taken:
  given: model=smollm2 platform=cpu serve.name=held
  mode: run
  miss: {given: serve.name=free}
