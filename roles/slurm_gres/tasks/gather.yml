---
- name: Enter this node's part
  ansible.builtin.set_fact:
    _slurm_gres_problems: {}
    _slurm_gres_undo: {}
    _slurm_gres_part:
      node: "{{ _slurm_gres_plan.node }}"
      plans: "{{ [] if _slurm_gres_deferred | bool else _slurm_gres_plan.plans }}"
      pending: >-
        {{ not _slurm_gres_deferred | bool and _slurm_gres_plan.waiting is undefined
           and (_slurm_gres_plan.pending or _slurm_gres_after_mig | bool) }}
      reason: "{{ _slurm_gres_drained_as | default(_slurm_gres_flow.drained_as) | default('') }}"

- name: Collect the parts of the batch  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _slurm_gres_plans: "{{ _slurm_gres_parts | map(attribute='plans') | flatten }}"
    _slurm_gres_any_pending: "{{ _slurm_gres_parts | selectattr('pending') | list | length > 0 }}"
    _slurm_gres_wishes: >-
      {{ _slurm_gres_parts | selectattr('pending') | map(attribute='plans') | flatten | items2dict('nodes', 'gres') }}
    _slurm_gres_reasons: "{{ _slurm_gres_parts | selectattr('reason') | list | items2dict('node', 'reason') }}"
  vars:
    _slurm_gres_parts: >-
      {{ ansible_play_batch | map('extract', hostvars) | map(attribute='_slurm_gres_part', default={}) | select | list }}
  run_once: true
