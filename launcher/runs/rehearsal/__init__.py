"""Rehearse a served model: push its miniature as users will, and compare its numbers with plain ones."""
