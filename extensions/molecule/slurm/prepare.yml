---
- name: Set up the cluster as a site already has it
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Configure and start Slurm
      ansible.builtin.command: /mnt/scenario/site/install {{ 'slurmd' if 'gpu' in group_names else 'slurmctld' }}
      changed_when: true

- name: Give the nodes GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator

- name: Wait for the cluster
  hosts: slurm_controller
  gather_facts: false
  tasks:
    - name: Run a job on both nodes
      ansible.builtin.command:
        cmd: timeout 120 srun --nodes=2 --chdir=/ true
      changed_when: false
