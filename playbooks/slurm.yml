---
# Gives Slurm the GPUs of its nodes, and the hooks. docs/slurm.md describes it.
- name: Find the hosts
  ansible.builtin.import_playbook: internal/site_start.yml
  vars: {_gpufleet_playbook: slurm}

- name: Add the GPUs to Slurm
  ansible.builtin.import_playbook: internal/gres.yml

- name: Give the nodes without GPUs the scripts that slurm.conf will name
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_hooks, _gpufleet_among: nodes_needing_scripts, _gpufleet_tasks: scripts}

- name: Lend clocks to jobs
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_nvgpufreq, _gpufleet_among: slurm_node}

- name: Check the health around jobs
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_health, _gpufleet_among: slurm_node}

- name: Record what jobs use
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_job_stats, _gpufleet_among: slurm_node}

- name: Bring the other copies of slurm.conf in step
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_conf, _gpufleet_among: slurm_conf_hosts, _gpufleet_tasks: copies}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
