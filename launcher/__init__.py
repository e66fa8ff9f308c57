"""Check, then run, inference launches on NVIDIA GPUs and Ascend NPUs."""
