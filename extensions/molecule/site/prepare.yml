---
- name: Give the hosts GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator

- name: Set up the machines as a site already has them
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Configure and start Slurm
      ansible.builtin.command:
        cmd: /mnt/slurm/site/install {{ _daemons[_role] }}
      vars:
        _daemons: {slurm_controller: slurmctld, slurm_node: slurmd, slurm_other: munge}
        _role: "{{ group_names | intersect(_daemons | list) | first }}"
      changed_when: true
      when: group_names | intersect(['slurm_controller', 'slurm_node', 'slurm_other']) | length > 0

    - name: Make the folders that udev and the node exporter would bring
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "0755"
      loop: [/etc/udev/rules.d, /var/lib/prometheus/node-exporter]
      when: "'gpu' in group_names"

    - name: Deliver one node with ECC off, so that its onboarding takes a drain and a reboot
      when: inventory_hostname == 'node2'
      block:
        - name: Turn ECC off
          gpufleet.nvidia.ecc:
            enabled: false

        - name: Power-cycle the GPUs
          ansible.builtin.shell: gpusim reboot && rm -r /run/gpufleet
          changed_when: true

    - name: Run a job on both nodes
      ansible.builtin.command:
        cmd: timeout 120 srun --nodes=2 --chdir=/ true
      changed_when: false
      when: inventory_hostname == 'controller'

    - name: Note every file
      ansible.builtin.script: survey before
      changed_when: true
