"""Ways to make a step cheaper: step caching, and compiling."""
