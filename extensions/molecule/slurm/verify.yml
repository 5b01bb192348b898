---
- name: Verify the gres
  ansible.builtin.import_playbook: gres_verify.yml
