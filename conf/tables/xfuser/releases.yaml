# The last release in which the mirror rules were read. On a later line they only warn.
read: "0.7.0"

# Oldest first. A release that is missing from a listed line counts as the entry before it.
releases:
  "0.7.0":
