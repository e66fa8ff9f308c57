"""Memory estimates that no single engine owns: diffusion pipelines, and the host."""
