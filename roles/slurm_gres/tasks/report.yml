---
- name: Fail where the node did not take up its gres
  ansible.builtin.fail:
    msg: >-
      {{ _slurm_gres_plan.node }} did not register with the planned gres: {{ _slurm_gres_problems[_slurm_gres_plan.node] }}.
      {{ _slurm_gres_undo.errors | join(' ') }}
      {{ 'Its own files could not be put back: ' ~ _slurm_gres_node_files.msg if _slurm_gres_node_files.msg is defined
         else 'The old files are back.' }}
      {{ 'Even now, ' ~ _slurm_gres_after.problems[_slurm_gres_plan.node] ~ '.'
         if _slurm_gres_plan.node in _slurm_gres_after.problems else '' }}
  when: _slurm_gres_plan.node in _slurm_gres_problems

- name: Fail where the node's files could not be written
  ansible.builtin.fail:
    msg: "{{ _slurm_gres_node_files.msg }}"
  when: _slurm_gres_node_files is failed or _slurm_gres_node_files is unreachable

- name: Set the result
  ansible.builtin.set_fact:
    slurm_gres_result:
      node: "{{ _slurm_gres_plan.node }}"
      gres: "{{ slurm_gres_values.gres | default('') }}"
      status: >-
        {{ 'deferred' if _slurm_gres_deferred | bool else 'waiting' if _slurm_gres_plan.waiting is defined
           else 'changed' if _slurm_gres_plan.pending else 'ok' }}
