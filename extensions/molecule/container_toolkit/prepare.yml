---
- name: Set up the hosts as a site already has them
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator
  tasks:
    - name: Start the runtimes, or install dnf
      ansible.builtin.command: /mnt/scenario/site {{ site_has }}
      changed_when: true
