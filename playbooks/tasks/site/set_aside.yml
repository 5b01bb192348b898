---
- name: Keep the host out of later steps
  ansible.builtin.group_by:
    key: "{{ _gpufleet_progress.group }}"
  changed_when: false
  when: _gpufleet_progress.group is truthy
