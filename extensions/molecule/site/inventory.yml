---
# What only a test needs. It is laid over examples/inventory.
all:
  vars:
    ansible_remote_tmp: ~/.ansible/tmp
    guest_mounts:
      /mnt/slurm: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/../slurm"
    genv_wheel_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/../../../.cache/genv/wheels"
slurm_node:
  vars:
    simulator_gpus: [a100, a100, a100, a100]
genv:
  vars:
    simulator_gpus: [l40s, l40s]
