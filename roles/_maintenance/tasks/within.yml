---
# For a task file of the site that calls a scheduler's drain or resume. The flow around it returns the node.
- name: Drain the node within the work that is under way  # noqa: var-naming[no-role-prefix]
  gpufleet.nvidia._maintenance:
    request: "{{ _maintenance_request | combine({'part': 'within'}) }}"
  register: _maintenance_drain
  when: _maintenance_request.part == 'drain'

- name: Tell the site how the drain went
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    gpu_config_deferred: "{{ _maintenance_drain.deferred }}"
  when: _maintenance_request.part == 'drain'
