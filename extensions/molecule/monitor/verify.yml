---
- name: Verify the recorder
  hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - name: Check the service, pause it, and mount a small disk
      ansible.builtin.command: python3 /mnt/scenario/check.py running
      changed_when: true

    - name: Move the history and the textfile
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_monitor
      vars:
        gpu_monitor_interval: 0.2
        gpu_monitor_directory: /srv/small disk/100%
        gpu_monitor_textfile_dir: /var/lib/node_exporter
        gpu_monitor_max_size: ""

    - name: Check the new settings, fill the disk, and pause again
      ansible.builtin.command: python3 /mnt/scenario/check.py moved
      changed_when: true

    - name: Reboot
      ansible.builtin.reboot:

    - name: Check that the recorder is back
      ansible.builtin.command: python3 /mnt/scenario/check.py rebooted
      changed_when: false

    - name: Remove it
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_monitor
      vars:
        gpu_monitor_state: absent

    - name: Check that nothing is left
      ansible.builtin.command: python3 /mnt/scenario/check.py removed
      changed_when: false
