---
slurm_controller:
  hosts:
    controller:
gpu:
  hosts:
    node1:
      simulator_gpus: [a100, a100, a100, a100]
    node2:
      simulator_gpus: [v100, v100, t4, t4]
  vars:
    slurm_gres_types: {"*A100*": a100, "*V100*": v100}
all:
  vars:
    guest_mounts:
      /mnt/scenario: "{{ inventory_dir }}"
