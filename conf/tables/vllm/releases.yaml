# The last release in which the mirror rules were read. On a later line they only warn.
read: "0.35.0"

# Oldest first. A release that is missing from a listed line counts as the entry before it.
# `torch` is what the CUDA wheel pins.
releases:
  "0.5.5": {torch: 2.4.0}
  "0.6.3": {torch: 2.4.0}
  "0.6.4": {torch: 2.5.1}
  "0.7.3": {torch: 2.5.1}
  "0.8.5": {torch: 2.6.0}
  "0.9.2": {torch: 2.7.0}
  "0.10.0": {torch: 2.7.1}
  "0.10.2": {torch: 2.8.0}
  "0.11.0": {torch: 2.8.0}
  "0.11.1": {torch: 2.9.0}
  "0.12.0": {torch: 2.9.0}
  "0.13.0": {torch: 2.9.0}
  "0.14.0": {torch: 2.9.1}
  "0.15.0": {torch: 2.9.1}
  "0.16.0": {torch: 2.9.1}
  "0.17.0": {torch: 2.10.0}
  "0.18.0": {torch: 2.10.0}
  "0.19.0": {torch: 2.10.0}
  "0.20.0": {torch: 2.11.0}
  "0.21.0": {torch: 2.11.0}
  "0.22.0": {torch: 2.11.0}
  "0.23.0": {torch: 2.11.0}
  "0.26.0": {torch: 2.11.0}
  "0.28.0": {torch: 2.13.0}
  "0.30.0": {torch: 2.13.0}
  "0.35.0": {torch: 2.14.0}
