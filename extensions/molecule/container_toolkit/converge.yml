---
- name: Choose the family
  hosts: gpu
  gather_facts: false
  tasks:
    - name: Pass for it
      ansible.builtin.import_tasks: tasks/family.yml

- name: Install the toolkit as a step of onboarding
  ansible.builtin.import_playbook: gpufleet.nvidia.site
