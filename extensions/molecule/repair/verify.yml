---
- name: Verify
  ansible.builtin.import_playbook: ../_shared/checks.yml
