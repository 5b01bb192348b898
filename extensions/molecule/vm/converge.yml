---
- name: Store the policy
  ansible.builtin.import_playbook: gpufleet.nvidia.configure

- name: Add the GPUs and the hooks
  ansible.builtin.import_playbook: gpufleet.nvidia.slurm
