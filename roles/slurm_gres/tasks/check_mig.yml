---
- name: Check the inventory
  ansible.builtin.import_tasks: preflight.yml

- name: Check that this Slurm can schedule MIG
  gpufleet.nvidia._maintenance:
    request: {owner: slurm, part: check_mig}
