---
- name: Read the results
  ansible.builtin.import_tasks: read.yml

- name: Keep the run's state
  ansible.builtin.import_tasks: save.yml
