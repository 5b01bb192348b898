---
- name: Add the GPUs
  ansible.builtin.import_playbook: gres/role.yml

- name: Add the hooks
  ansible.builtin.import_playbook: converge_hooks.yml
