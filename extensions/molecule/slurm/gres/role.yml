---
- name: Add the GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.slurm_gres
