"""One file per algorithm, holding its equations and nothing else."""
