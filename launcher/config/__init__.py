"""From overrides and config files to a RunSpec."""
