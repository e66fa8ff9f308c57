# @package _global_
platform:
  nodes: 2
engine:
  args:
    trust-remote-code: true
