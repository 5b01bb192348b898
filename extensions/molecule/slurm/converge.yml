---
- name: Add the GPUs and the hooks
  ansible.builtin.import_playbook: gres_converge.yml
