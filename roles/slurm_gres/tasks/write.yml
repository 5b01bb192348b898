---
- name: Edit the controllers' files  # noqa: run-once[task]
  gpufleet.nvidia._slurm_gres_files:
    path: "{{ _slurm_gres_path_there }}"
    prefix: "{{ _slurm_gres_prefix_there | default(omit, true) }}"
    plans: "{{ _slurm_gres_plans | rejectattr('nodes', 'in', _slurm_gres_problems) | list }}"
    edit: "{{ slurm_gres_edit }}"
    restore: "{{ _slurm_gres_undo.controllers[_slurm_gres_controller] | default({}) }}"
  loop: "{{ _slurm_gres_controllers }}"
  loop_control:
    loop_var: _slurm_gres_controller
  delegate_to: "{{ _slurm_gres_controller }}"
  run_once: true
  register: _slurm_gres_controller_files

# The controllers have this node's gres now, so it has to stay in the play for a roll-back.
- name: Edit the node's files
  gpufleet.nvidia._slurm_gres_files:
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    plans: "{{ _slurm_gres_leader.shared_plans if _slurm_gres_own | selectattr('shared') | list else _slurm_gres_own_good }}"
    leader: "{{ _slurm_gres_leader.gres }}"
    edit: "{{ slurm_gres_edit }}"
    restore: "{{ _slurm_gres_undo.node | default({}) }}"
  vars:
    _slurm_gres_leader: "{{ _slurm_gres_controller_files.results[0] }}"
    _slurm_gres_own: "{{ _slurm_gres_part.plans }}"
    _slurm_gres_own_good: "{{ _slurm_gres_own | rejectattr('nodes', 'in', _slurm_gres_problems) | list }}"
  when: not _slurm_gres_plan.configless
  register: _slurm_gres_node_files
  ignore_errors: true
  ignore_unreachable: true
