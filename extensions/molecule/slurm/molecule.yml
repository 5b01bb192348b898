---
scenario:
  name: slurm
