---
# Onboards nodes and keeps them so. A host that a step stops gets no later one. docs/site.md describes it.
- name: Find the hosts
  ansible.builtin.import_playbook: _site_start.yml
  vars: {_gpufleet_playbook: site}

- name: Check the driver and count the GPUs
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: driver, _gpufleet_tasks: examine}

- name: Apply the policy
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: policy, _gpufleet_tasks: policy, _gpufleet_batched: true}

- name: Check the health
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: health, _gpufleet_tasks: examine}

- name: Record the GPUs' history
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: gpu_monitor, _gpufleet_group: gpu_monitor}

- name: Set up the Container Toolkit
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: container_toolkit, _gpufleet_group: container_toolkit, _gpufleet_batched: true}

- name: Set up genv
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: genv, _gpufleet_group: genv}

- name: Set up the GPU Operator
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: gpu_operator, _gpufleet_group: gpu_operator}

- name: Reach Slurm's controllers
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_controller, _gpufleet_group: slurm_node, _gpufleet_tasks: controllers}

- name: Add the GPUs to Slurm
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_gres, _gpufleet_group: slurm_node}

- name: Give Slurm's other nodes the scripts that slurm.conf will name
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_hooks, _gpufleet_among: bystanders, _gpufleet_tasks: scripts}

- name: Lend clocks to jobs
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_nvgpufreq, _gpufleet_group: slurm_node, _gpufleet_tasks: hook}

- name: Check the health around jobs
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_health, _gpufleet_group: slurm_node, _gpufleet_tasks: hook}

- name: Bring the other copies of slurm.conf in step
  ansible.builtin.import_playbook: _site_step.yml
  vars: {_gpufleet_step: slurm_conf, _gpufleet_among: copies, _gpufleet_tasks: copies}

- name: Report
  ansible.builtin.import_playbook: _site_end.yml
  vars: {_gpufleet_playbook: site}
