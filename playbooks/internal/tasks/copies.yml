---
- name: Follow the controller's gres
  ansible.builtin.import_role:
    name: gpufleet.nvidia.slurm_gres
    tasks_from: sync

- name: Follow the controller's hooks
  ansible.builtin.import_tasks: scripts.yml
