---
- name: Set up the GPU Operator
  ansible.builtin.import_playbook: gpufleet.nvidia.gpu_operator
