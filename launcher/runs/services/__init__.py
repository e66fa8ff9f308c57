"""Runs that stay up: detaching, restarting, listing and stopping them, and their logs."""
