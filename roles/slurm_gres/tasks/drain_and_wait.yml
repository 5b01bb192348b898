---
- name: Take the node out of service
  ansible.builtin.include_role:
    name: gpufleet.nvidia._maintenance
  vars:
    _maintenance_request: "{{ _slurm_gres_request | combine({'part': 'drain'}) }}"
  when: not _slurm_gres_within | bool

- name: Empty the node within the work that is under way
  gpufleet.nvidia._maintenance:
    request: "{{ _slurm_gres_request | combine({'part': 'within'}) }}"
  register: _slurm_gres_wait
  when: _slurm_gres_within | bool

- name: Note how the drain went
  ansible.builtin.set_fact:
    _slurm_gres_flow: "{{ _slurm_gres_wait if _slurm_gres_within | bool else _maintenance_result }}"

- name: Refuse to change a busy node without consent
  ansible.builtin.fail:
    msg: >-
      {{ _slurm_gres_plan.why }}, which its jobs may not survive
      ({{ _slurm_gres_flow.jobs[:10] | map(attribute='name') | join(', ') }}).
      Set gpufleet_drain_ok or slurm_gres_drain_ok to drain it first, or run again when it is idle.
  when: _slurm_gres_flow.jobs | length > 0 and not _slurm_gres_consent | bool and not ansible_check_mode
