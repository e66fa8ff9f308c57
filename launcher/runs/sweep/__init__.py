"""Many runs as one: order, measures and the report."""
