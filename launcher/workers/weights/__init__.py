"""Bring a pipeline's weights from its files to the devices."""
