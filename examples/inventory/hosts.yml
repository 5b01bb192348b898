---
# The groups say which roles a host gets. See docs/site.md.
gpu:
  children:
    slurm_node:
    genv:

slurm_controller:
  hosts:
    controller:

slurm_node:
  hosts:
    node1:
    node2:

# Slurm's hosts without GPUs that have their own copy of slurm.conf: login and CPU nodes.
slurm_other:
  hosts:
    login:

genv:
  hosts:
    workstation:

gpu_monitor:
  children:
    slurm_node:

container_toolkit:

gpu_operator:
