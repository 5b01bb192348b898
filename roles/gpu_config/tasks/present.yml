---
- name: Bring the node to the policy
  block:
    - name: Apply the policy
      gpufleet.nvidia._gpu_policy:
      register: _gpu_config_applied

    - name: Take the node out of service and back
      ansible.builtin.include_role:
        name: gpufleet.nvidia._maintenance
      vars:
        _maintenance_request: "{{ _gpu_config_applied.request }}"
      when: _gpu_config_applied.request is truthy
  always:
    - name: Note the result
      ansible.builtin.set_fact:
        gpu_config_result: "{{ _maintenance_result if _gpu_config_applied.request | default(none) else _gpu_config_applied }}"

- name: Say what is left to do
  ansible.builtin.debug:
    msg: "{{ gpu_config_result.message }}"
  when: gpu_config_result.message is truthy
