---
- name: Install the toolkit
  hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - name: Choose the family
      ansible.builtin.import_tasks: tasks/family.yml

    - name: Run the role
      ansible.builtin.import_role:
        name: gpufleet.nvidia.container_toolkit
