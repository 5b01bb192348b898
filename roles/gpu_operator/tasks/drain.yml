---
- name: Cordon and drain the node
  gpufleet.nvidia._gpu_operator:
    step: drain
    settings: "{{ _gpu_operator_node_settings }}"
  register: _gpu_operator_drained

- name: Put the change off while pods are left
  ansible.builtin.set_fact:
    gpu_config_deferred: "{{ _gpu_operator_drained.deferred }}"  # noqa: var-naming[no-role-prefix]
