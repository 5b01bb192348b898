---
# Removes the roles that site applies, the schedulers first. docs/site.md describes it.
- name: Find the hosts
  ansible.builtin.import_playbook: _site_start.yml
  vars: {_gpufleet_playbook: remove}

- name: Reach Slurm's controllers
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_controller, _gpufleet_group: slurm_node, _gpufleet_tasks: controllers}

# Before the hooks, so that a node which cannot be drained keeps its health checks.
- name: Take the GPUs out of Slurm
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_gres, _gpufleet_group: slurm_node, slurm_gres_state: absent}

- name: Remove Slurm's health checks
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_health, _gpufleet_group: slurm_node, _gpufleet_tasks: hook, slurm_health_state: absent}

- name: Remove nvgpufreq
  ansible.builtin.import_playbook: _site_step.yml
  vars:
    _gpufleet_step: slurm_nvgpufreq
    _gpufleet_group: slurm_node
    _gpufleet_tasks: hook
    slurm_nvgpufreq_state: absent

- name: Remove the scripts from nodes that were once held back
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_hooks, _gpufleet_group: slurm_node, slurm_hooks_state: absent}

- name: Bring the other copies of slurm.conf in step
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_conf, _gpufleet_among: copies, _gpufleet_tasks: copies, slurm_hooks_state: absent}

- name: Remove the GPU Operator
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: gpu_operator, _gpufleet_group: gpu_operator, gpu_operator_state: absent}

- name: Remove genv
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: genv, _gpufleet_group: genv, genv_state: absent}

- name: Remove the Container Toolkit
  ansible.builtin.import_playbook: _site_step.yml
  vars:
    _gpufleet_step: container_toolkit
    _gpufleet_group: container_toolkit
    _gpufleet_batched: true
    container_toolkit_state: absent

- name: Remove the recorder
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: gpu_monitor, _gpufleet_group: gpu_monitor, gpu_monitor_state: absent}

- name: Remove the stored policy
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: gpu_config, gpu_config_state: absent}

- name: Remove the gpufleet command
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: node_tool, node_tool_state: absent}

- name: Remove the folders that the hooks made on Slurm's other hosts
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: node_tool, _gpufleet_among: gpuless_copies, node_tool_state: absent}

- name: Report
  ansible.builtin.import_playbook: _site_end.yml
  vars: {_gpufleet_playbook: remove}
