---
- name: Give the nodes GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator

- name: Set up the cluster as a site already has it
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Configure and start Slurm
      ansible.builtin.command: /mnt/slurm/site/install {{ 'slurmd' if 'gpu' in group_names else 'slurmctld' }}
      changed_when: true

- name: Onboard the nodes
  ansible.builtin.import_playbook: gpufleet.nvidia.site
