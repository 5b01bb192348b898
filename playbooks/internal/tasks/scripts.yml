---
- name: Give the node the hooks' scripts, if any node has hooks
  ansible.builtin.import_role:
    name: gpufleet.nvidia.slurm_hooks
    tasks_from: as_needed
