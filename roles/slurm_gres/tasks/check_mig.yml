---
- name: Check the inventory
  ansible.builtin.import_tasks: preflight.yml

- name: Check that this Slurm can schedule MIG
  gpufleet.nvidia._slurm_node:
    step: check_mig
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    node: "{{ slurm_gres_node_name | default(omit, true) }}"
    guesses: "{{ _slurm_gres_guesses }}"
    layout: "{{ slurm_gres_layout }}"
    policy: "{{ gpu_config_policy }}"
    autodetect: "{{ slurm_gres_autodetect }}"
