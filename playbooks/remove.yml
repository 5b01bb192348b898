---
# Removes the roles that site applies, the schedulers first. docs/site.md describes it.
- name: Find the hosts
  ansible.builtin.import_playbook: internal/site_start.yml
  vars: {_gpufleet_playbook: remove}

# Before the hooks, so that a node which cannot be drained keeps its health checks.
- name: Take the GPUs out of Slurm
  ansible.builtin.import_playbook: internal/gres.yml
  vars: {slurm_gres_state: absent}

- name: Remove Slurm's health checks
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_health, _gpufleet_among: slurm_node, _gpufleet_tasks: hook, slurm_health_state: absent}

- name: Stop recording what jobs use
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: slurm_job_stats
    _gpufleet_among: slurm_node
    _gpufleet_tasks: hook
    slurm_job_stats_state: absent

- name: Remove nvgpufreq
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: slurm_nvgpufreq
    _gpufleet_among: slurm_node
    _gpufleet_tasks: hook
    slurm_nvgpufreq_state: absent

- name: Remove the scripts from nodes that were once held back
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: slurm_hooks, _gpufleet_among: slurm_node, slurm_hooks_state: absent}

- name: Bring the other copies of slurm.conf in step
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: slurm_conf
    _gpufleet_among: slurm_conf_hosts
    _gpufleet_tasks: copies
    slurm_hooks_state: absent

- name: Remove the GPU Operator
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: gpu_operator, _gpufleet_among: gpu_operator, gpu_operator_state: absent}

- name: Remove genv
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: genv, _gpufleet_among: genv, genv_state: absent}

- name: Remove DCGM
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: dcgm, _gpufleet_among: dcgm, dcgm_state: absent}

- name: Remove the Container Toolkit
  ansible.builtin.import_playbook: internal/step.yml
  vars:
    _gpufleet_step: container_toolkit
    _gpufleet_among: container_toolkit
    container_toolkit_state: absent
    _gpufleet_result: container_toolkit_restart_required

- name: Remove the recorder
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: gpu_monitor, _gpufleet_among: gpu_monitor, gpu_monitor_state: absent}

- name: Remove the stored policy
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: gpu_config, gpu_config_state: absent}

- name: Remove the gpufleet command
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: node_tool, node_tool_state: absent}

- name: Remove the folders that the hooks made on Slurm's other hosts
  ansible.builtin.import_playbook: internal/step.yml
  vars: {_gpufleet_step: node_tool, _gpufleet_among: slurm_conf_hosts_without_gpus, node_tool_state: absent}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
