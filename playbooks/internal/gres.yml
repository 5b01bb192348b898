---
- name: Reach Slurm's controllers
  ansible.builtin.import_playbook: step.yml
  vars:
    _gpufleet_step: slurm_controller
    _gpufleet_among: slurm_node
    _gpufleet_tasks: controllers
    _gpufleet_result: _gpufleet_controllers

# All at once, since each batch edits the controllers' files and reloads Slurm.
- name: Write the gres of the nodes that need no turn under the limit
  ansible.builtin.import_playbook: step.yml
  vars: {_gpufleet_step: slurm_gres, _gpufleet_among: slurm_node, _gpufleet_result: slurm_gres_result}

- name: Write the gres of the others
  ansible.builtin.import_playbook: batches.yml
  vars: {_gpufleet_step: slurm_gres, _gpufleet_result: slurm_gres_result}
