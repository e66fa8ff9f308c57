"""Read what the tables hold from an engine's source."""
