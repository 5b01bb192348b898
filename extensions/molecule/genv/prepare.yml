---
- name: Set up a shared GPU machine
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator
  tasks:
    - name: Give it the site's settings
      ansible.builtin.command: /mnt/scenario/site
      changed_when: true
