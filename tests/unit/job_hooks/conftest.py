from support.slurm_hooks import hooks, slurm  # noqa: F401
