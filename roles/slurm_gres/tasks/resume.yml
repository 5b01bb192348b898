---
- name: Verify the node and hand it back to Slurm
  ansible.builtin.include_role:
    name: gpufleet.nvidia._maintenance
    tasks_from: "{{ 'within' if _maintenance_within is defined else 'main' }}"
  vars:
    _maintenance_request: {owner: configure, scheduler: slurm, part: resume}
