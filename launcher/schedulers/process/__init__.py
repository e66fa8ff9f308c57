"""Process trees under guardians, which the local, ssh and Slurm schedulers all run.

The modules that `link.SHIPPED` names also run where this package is not installed, so they import only
the standard library and one another.
"""
