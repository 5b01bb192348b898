---
- name: Manage the GPU Operator from the controller
  delegate_to: localhost
  become: false
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  block:
    - name: Check the variables, then apply them
      gpufleet.nvidia._gpu_operator:
        operation: apply
        settings: "{{ _gpu_operator_settings }}"
      register: _gpu_operator_applied

    - name: Wait for the operator, the MIG manager and the nodes' resources
      gpufleet.nvidia._gpu_operator:
        operation: wait
        settings: "{{ _gpu_operator_settings }}"
        applied: "{{ _gpu_operator_applied.applied }}"
      register: _gpu_operator_ready
      when: _gpu_operator_applied.wait

- name: Hand back the result
  ansible.builtin.set_fact:
    gpu_operator_result: "{{ _gpu_operator_applied.summary | combine(_gpu_operator_ready.summary | default({})) }}"

- name: Say which resource pods ask for
  ansible.builtin.debug:
    msg: "{{ _gpu_operator_ready.msg }}"
  when: _gpu_operator_applied.wait
