# The last release in which the mirror rules were read. On a later line they only warn.
read: "0.43.0"

# Oldest first. A release that is missing from a listed line counts as the entry before it.
# The diffusers worker supports the line of the last one.
releases:
  "0.43.0":
