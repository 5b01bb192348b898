---
# Onboards nodes and keeps them so. A host that a step stops gets no later one. docs/site.md describes it.
- name: Check the driver, count the GPUs and plan the policy
  ansible.builtin.import_playbook: internal/site_start.yml
  vars: {_gpufleet_playbook: site}

- name: Apply the policy
  ansible.builtin.import_playbook: internal/batches.yml
  vars: {_gpufleet_step: policy, _gpufleet_role: gpu_config, _gpufleet_result: gpu_config_result}

- name: Check the health of the hosts that have changed
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: health
    _gpufleet_among: to_examine
    _gpufleet_tasks: examine
    _gpufleet_result: _gpufleet_examination

- name: Record the GPUs' history
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: gpu_monitor, _gpufleet_among: gpu_monitor}

- name: Set up the Container Toolkit
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: container_toolkit
    _gpufleet_among: container_toolkit
    _gpufleet_result: container_toolkit_restart_required

- name: Set up DCGM
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: dcgm, _gpufleet_among: dcgm}

- name: Set up genv
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: genv, _gpufleet_among: genv}

- name: Set up the GPU Operator
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: gpu_operator, _gpufleet_among: gpu_operator}

- name: Add the GPUs to Slurm
  ansible.builtin.import_playbook: internal/gres.yml

- name: Give Slurm's other nodes the scripts that slurm.conf will name
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_hooks, _gpufleet_among: nodes_needing_scripts, _gpufleet_tasks: scripts}

- name: Lend clocks to jobs
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_nvgpufreq, _gpufleet_among: slurm_node, _gpufleet_tasks: hook}

- name: Check the health around jobs
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_health, _gpufleet_among: slurm_node, _gpufleet_tasks: hook}

- name: Record what jobs use
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_job_stats, _gpufleet_among: slurm_node, _gpufleet_tasks: hook}

- name: Bring the other copies of slurm.conf in step
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_conf, _gpufleet_among: slurm_conf_hosts, _gpufleet_tasks: copies}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
