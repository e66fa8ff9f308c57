"""One process tree on one machine, which the local and Slurm schedulers both run."""
