"""The deep check: an engine judges a launch on a pretended device. docs/deep.md describes it."""
