---
- name: Give the node GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator
