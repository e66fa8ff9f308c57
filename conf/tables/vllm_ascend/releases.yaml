# The last release in which the mirror rules were read. On a later line they only warn.
read: "0.35.0rc1"

# Oldest first. A release that is missing from a listed line counts as the entry before it.
# From each release's metadata and docs/source/community/versioning_policy.md. `vllm` is given where it is
# not the plugin's own number. `also` lists the other vLLM releases that the plugin's code has branches for.
# `exact` marks a torch_npu build that no other replaces.
releases:
  "0.7.1rc1": {torch: 2.5.1, torch_npu: 2.5.1.dev20250218, exact: true}
  "0.7.3": {torch: 2.5.1, torch_npu: 2.5.1, cann: 8.1.RC1}
  "0.8.4rc2": {torch: 2.5.1, torch_npu: 2.5.1, cann: 8.0.0}
  "0.8.5rc1": {vllm: 0.8.5.post1, torch: 2.5.1, torch_npu: 2.5.1, cann: 8.1.RC1}
  "0.9.0rc2": {torch: 2.5.1, torch_npu: 2.5.1, cann: 8.1.RC1}
  "0.9.1rc1": {torch: 2.5.1, torch_npu: 2.5.1.post1.dev20250528, cann: 8.1.RC1}
  "0.9.1rc2": {torch: 2.5.1, torch_npu: 2.5.1.post1, cann: 8.2.RC1}
  "0.9.1": {torch: 2.5.1, torch_npu: 2.5.1.post1, cann: 8.2.RC1}
  "0.9.2rc1": {torch: 2.5.1, torch_npu: 2.5.1.post1.dev20250619, cann: 8.1.RC1}
  "0.10.0rc1": {torch: 2.7.1, torch_npu: 2.7.1.dev20250724, cann: 8.2.RC1}
  "0.10.1rc1": {torch: 2.7.1, torch_npu: 2.7.1.dev20250724, cann: 8.2.RC1}
  "0.10.2rc1": {torch: 2.7.1, torch_npu: 2.7.1.dev20250724, cann: 8.2.RC1}
  "0.11.0rc0": {also: [0.10.2], torch: 2.7.1, torch_npu: 2.7.1.dev20250724, cann: 8.2.RC1}
  "0.11.0rc1": {torch: 2.7.1, torch_npu: 2.7.1, cann: 8.3.RC1}
  "0.11.0rc2": {torch: 2.7.1, torch_npu: 2.7.1, cann: 8.3.RC2}
  "0.11.0": {torch: 2.7.1, torch_npu: 2.7.1.post1, cann: 8.3.RC2}
  "0.12.0rc1": {torch: 2.8.0, torch_npu: 2.8.0, cann: 8.3.RC2}
  "0.13.0rc1": {torch: 2.8.0, torch_npu: 2.8.0, cann: 8.3.RC2}
  "0.13.0rc2": {torch: 2.8.0, torch_npu: 2.8.0.post1, cann: 8.5.0}
  "0.13.0": {torch: 2.8.0, torch_npu: 2.8.0.post2, cann: 8.5.0}
  "0.14.0rc1": {vllm: 0.14.1, torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.0}
  "0.15.0rc1": {torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.0}
  "0.16.0rc1": {also: [0.15.0], torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.1}
  "0.17.0rc1": {torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.1}
  "0.18.0rc1": {torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.1}
  "0.18.0": {torch: 2.9.0, torch_npu: 2.9.0.post1, cann: 8.5.1}
  "0.19.1rc1": {torch: 2.9.0, torch_npu: 2.9.0, cann: 8.5.1}
  "0.20.2rc1": {torch: 2.10.0, torch_npu: 2.10.0, cann: 9.0.0}
  "0.21.0rc1": {torch: 2.10.0, torch_npu: 2.10.0, cann: 9.0.0}
  "0.22.1rc1": {also: [0.21.0], torch: 2.10.0, torch_npu: 2.10.0, cann: 9.0.0}
  "0.23.0rc1": {torch: 2.10.0, torch_npu: 2.10.0.post2, cann: 9.0.1}
  "0.23.0": {torch: 2.10.0, torch_npu: 2.10.0.post4, cann: 9.1.0}
  "0.24.0rc1": {torch: 2.10.0, torch_npu: 2.10.0.post2}
  "0.25.1rc1": {torch: 2.10.0, torch_npu: 2.10.0.post2}
  "0.26.0rc1": {also: [0.25.1], torch: 2.10.0, torch_npu: 2.10.0.post4, cann: 9.1.0}
  "0.27.1rc1": {torch: 2.10.0, torch_npu: 2.10.0.post4}
  "0.28.0rc1": {torch: 2.10.0, torch_npu: 2.10.0.post4}
  "0.29.0rc1": {also: [0.28.0], torch: 2.10.0, torch_npu: 2.10.0.post4}
  "0.30.0rc2": {also: [0.29.0], torch: 2.10.0, torch_npu: 2.10.0.post4, cann: 9.2.0}
  "0.32.0rc1": {torch: 2.10.0, torch_npu: 2.10.0.post7, cann: 9.2.1}
  "0.34.0rc1": {torch: 2.10.0, torch_npu: 2.10.0.post7, cann: 9.3.0}
  "0.35.0rc1": {also: [0.33.0, 0.34.0], torch: 2.13.0, torch_npu: 2.13.0.post1, cann: 9.3.0}
