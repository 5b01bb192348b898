---
slurm_controller:
  hosts:
    controller:
slurm_node:
  hosts:
    node[1:4]:
gpu:
  children:
    slurm_node:
  vars:
    simulator_gpus: [a100, a100]
all:
  vars:
    guest_mounts:
      /mnt/slurm: "{{ inventory_dir }}/../slurm"
      /mnt/scenario: "{{ inventory_dir }}"
