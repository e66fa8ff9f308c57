media-unreadable:
  given: platform=cuda model=qwen2.5-vl-72b
  request: {media: [a.png]}
  files: {a.png: only text}
  miss: {files: {a.png: &picture "P1 1 1 0\n"}}
media-unused:
  given: platform=cuda model=qwen2.5-vl-72b workload=serve
  request: {media: [a.png]}
  files: {a.png: *picture}
  miss: {given: [serve, generate]}
media-unsupported:
  given: platform=cuda model=smollm2 workload=generate
  request: {media: [a.png]}
  files: {a.png: *picture}
  miss: {given: [smollm2, qwen2.5-vl-72b]}
