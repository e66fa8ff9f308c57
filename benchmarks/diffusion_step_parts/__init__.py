"""The contenders of diffusion_step.py, and how they take turns."""
