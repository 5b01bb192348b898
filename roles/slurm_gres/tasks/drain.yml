---
- name: Take the node out of service
  ansible.builtin.include_role:
    name: gpufleet.nvidia._maintenance
    tasks_from: "{{ 'within' if _maintenance_within is defined else 'main' }}"
  vars:
    _maintenance_request: {owner: configure, scheduler: slurm, part: drain}
