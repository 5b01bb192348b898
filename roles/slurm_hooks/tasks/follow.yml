---
- name: Edit the further controllers' files
  gpufleet.nvidia._slurm_hooks:
    step: follow
    path: "{{ _slurm_hooks_its_path }}"
    prefix: "{{ _slurm_hooks_its_prefix }}"
    cluster: "{{ _slurm_hooks_cluster }}"
  loop: "{{ _slurm_hooks_controllers[1:] }}"
  delegate_to: "{{ item }}"
  run_once: true  # noqa: run-once[task]
  register: _slurm_hooks_backups

- name: Edit the node's copy of the files
  gpufleet.nvidia._slurm_hooks:
    step: follow
    cluster: "{{ _slurm_hooks_cluster }}"
    names: ["{{ _slurm_hooks_node.report.name }}"]
  when: _slurm_hooks_node.report is defined and _slurm_hooks_node.hook_config != _slurm_hooks_cluster.hook_config
  register: _slurm_hooks_copy

- name: Have the daemons read their files again
  gpufleet.nvidia._slurm_hooks:
    step: reload
    path: "{{ _slurm_hooks_its_path }}"
    prefix: "{{ _slurm_hooks_its_prefix }}"
    cluster: "{{ _slurm_hooks_cluster }}"
    primary: "{{ item == _slurm_hooks_controllers[0] }}"
  loop: "{{ _slurm_hooks_controllers | reverse | list }}"
  delegate_to: "{{ item }}"
  run_once: true  # noqa: run-once[task]
  when:
    - not ansible_check_mode and _slurm_hooks_edit
    - _slurm_hooks_cluster.reload or _slurm_hooks_backups is changed
      or _slurm_hooks_batch | map(attribute='_slurm_hooks_copy.reload', default=false) | select | list | length > 0

- name: See slurmd take up the change
  gpufleet.nvidia._slurm_hooks:
    step: finish
    cluster: "{{ _slurm_hooks_cluster }}"
    names: ["{{ _slurm_hooks_node.report.name }}"]
  when:
    - not ansible_check_mode and _slurm_hooks_node.report is defined
    - _slurm_hooks_copy is not skipped or not _slurm_hooks_cluster.in_use

- name: Remove the controllers' unused scripts
  gpufleet.nvidia._slurm_hooks:
    step: tidy
    path: "{{ _slurm_hooks_its_path }}"
    cluster: "{{ _slurm_hooks_cluster }}"
  loop: "{{ _slurm_hooks_controllers }}"
  delegate_to: "{{ item }}"
  run_once: true  # noqa: run-once[task]
  when: not _slurm_hooks_cluster.in_use
