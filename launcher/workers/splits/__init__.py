"""Spread one pipeline over the ranks of a replica."""
