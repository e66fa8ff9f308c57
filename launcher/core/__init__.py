"""The types that every other package shares: the spec, a launch, a plan, findings and errors."""
