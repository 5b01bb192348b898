---
- name: End the change
  block:
    - name: Verify the node and hand it back to Slurm
      ansible.builtin.include_role:
        name: gpufleet.nvidia._maintenance
      vars:
        _maintenance_request: "{{ _slurm_gres_request | combine({'part': 'resume', 'failure': _slurm_gres_failure}) }}"
      when: _slurm_gres_returns | bool

    - name: Fail where the node did not take up its gres
      ansible.builtin.fail:
        msg: "{{ _slurm_gres_failure }}"
      when: _slurm_gres_failure is truthy
  always:
    - name: Set the result
      ansible.builtin.set_fact:
        # One expression, since ansible-core before 2.19 turns a lone null into empty text.
        slurm_gres_result: >-
          {{ {'node': _slurm_gres_plan.node,
              'gres': slurm_gres_values.gres | default(''),
              'status': _slurm_gres_status,
              'message': _slurm_gres_last.message | default(_slurm_gres_failure, true),
              'limited': _slurm_gres_last.limited | default(false),
              'drained': _slurm_gres_flow.drained | default(false),
              'jobs': _slurm_gres_last.jobs | default([]),
              'out_of_service': _slurm_gres_last.out_of_service | default(_slurm_gres_plan.out_of_service)} }}
      vars:
        _slurm_gres_last: "{{ _maintenance_result if _slurm_gres_returns | bool else _slurm_gres_flow }}"
        _slurm_gres_status: >-
          {{ _slurm_gres_last.status if _slurm_gres_last.status | default('') in ['deferred', 'quarantined', 'failed']
             else 'failed' if _slurm_gres_failure else 'waiting' if _slurm_gres_plan.waiting is defined
             else 'changed' if _slurm_gres_plan.pending or _slurm_gres_last.changed | default(false) else 'ok' }}

- name: Keep the node out of service until its gres are in effect
  ansible.builtin.fail:
    msg: >-
      {{ slurm_gres_result.node }} has its new MIG layout but not its new gres ({{ slurm_gres_result.status }}).
      {{ slurm_gres_result.message }}
  when: _slurm_gres_after_mig | bool and slurm_gres_result.status in ['deferred', 'waiting']

- name: Say what is left to do
  ansible.builtin.debug:
    msg: "{{ slurm_gres_result.message }}"
  when: slurm_gres_result.message is truthy
