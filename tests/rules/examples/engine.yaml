engine-refused:
  given: model=smollm2 platform=cuda
  engine_check: {status: refused, message: "ValueError: no kernel fits", where: "vllm/config.py:1, in check"}
  miss: {engine_check: {status: inconclusive}}
engine-unchecked:
  given: model=smollm2 platform=cuda
  engine_check: {status: inconclusive, note: flashinfer is not installed}
  miss: {engine_check: {status: passed}}
