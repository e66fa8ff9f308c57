"""Start a plan, watch it and stop it."""
