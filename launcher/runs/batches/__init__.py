"""A batch: its rows, the index of its outputs, and what is left of it after a kill."""
