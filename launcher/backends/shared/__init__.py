"""What several engines have in common: flag parsing, rank placement and torchrun."""
