---
- name: Change the GPUs of a Slurm node
  hosts: gpu
  become: true
  gather_facts: false
  vars:
    gpu_config_drain: slurm
    gpu_config_drain_ok: true
    gpu_config_reboot_ok: true
    gpu_config_persist: false
  roles:
    - gpufleet.nvidia.gpu_config
