# The last release in which the mirror rules were read. On a later line they only warn.
read: "0.32.0rc1"

# Oldest first. A release that is missing from a listed line counts as the entry before it.
# Each needs the vLLM of its own major.minor.
releases:
  "0.11.0rc1":
  "0.12.0rc1":
  "0.14.0":
  "0.16.0":
  "0.18.0":
  "0.20.0":
  "0.21.0rc1":
  "0.22.0":
  "0.23.0rc1":
  "0.24.0":
  "0.25.0rc1":
  "0.26.0":
  "0.27.0rc1":
  "0.28.0":
  "0.29.0rc1":
  "0.30.0":
  "0.31.0rc1":
  "0.32.0rc1":
