---
- name: Note the nodes' states  # noqa: run-once[task]
  gpufleet.nvidia._slurm_registration:
    path: "{{ _slurm_gres_path_there }}"
    prefix: "{{ _slurm_gres_prefix_there | default(omit, true) }}"
    nodes: "{{ _slurm_gres_watched }}"
    reasons: "{{ _slurm_gres_undo.reasons | default(_slurm_gres_reasons) }}"
    timeout: "{{ slurm_gres_register_timeout }}"
  delegate_to: "{{ _slurm_gres_primary }}"
  run_once: true
  register: _slurm_gres_before

# What fails here shows as nodes that do not register.
- name: Reload the controllers  # noqa: run-once[task]
  gpufleet.nvidia._slurm_reload:
    daemon: slurmctld
    path: "{{ _slurm_gres_path_there }}"
    prefix: "{{ _slurm_gres_prefix_there | default(omit, true) }}"
    gres: true
    restart: "{{ _slurm_gres_undo.restart | default(false) }}"
    primary: "{{ _slurm_gres_controller == _slurm_gres_primary }}"
  loop: "{{ _slurm_gres_controllers }}"
  loop_control:
    loop_var: _slurm_gres_controller
  delegate_to: "{{ _slurm_gres_controller }}"
  run_once: true
  register: _slurm_gres_controller_reload
  ignore_errors: true

- name: Restart slurmd where this version needs it
  gpufleet.nvidia._slurm_reload:
    daemon: slurmd
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    gres: true
  when: _slurm_gres_is_watched | bool
  register: _slurm_gres_node_reload
  ignore_errors: true
  ignore_unreachable: true

- name: Wait for the nodes to register  # noqa: run-once[task]
  gpufleet.nvidia._slurm_registration:
    path: "{{ _slurm_gres_path_there }}"
    prefix: "{{ _slurm_gres_prefix_there | default(omit, true) }}"
    nodes: "{{ _slurm_gres_watched }}"
    reasons: "{{ _slurm_gres_before.reasons }}"
    started: "{{ _slurm_gres_before.started }}"
    timeout: "{{ slurm_gres_register_timeout }}"
  delegate_to: "{{ _slurm_gres_primary }}"
  run_once: true
  register: _slurm_gres_after
