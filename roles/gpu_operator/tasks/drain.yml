---
- name: Take the node out of Kubernetes
  ansible.builtin.include_role:
    name: gpufleet.nvidia._maintenance
    tasks_from: "{{ 'within' if _maintenance_within is defined else 'main' }}"
  vars:
    _maintenance_request: {owner: configure, scheduler: kubernetes, part: drain}
