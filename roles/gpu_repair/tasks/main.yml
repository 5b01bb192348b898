---
- name: Repair the node
  block:
    - name: Look for faults
      gpufleet.nvidia._repair:
      register: _gpu_repair_plan

    - name: Take the node out of service and back
      ansible.builtin.include_role:
        name: gpufleet.nvidia._maintenance
      vars:
        _maintenance_request: "{{ _gpu_repair_plan.request }}"
      when: _gpu_repair_plan.request is truthy
  always:
    - name: Sum up the case
      gpufleet.nvidia._repair:
        planned: "{{ _gpu_repair_plan }}"
        ended: "{{ _maintenance_result | default({}) }}"
      register: _gpu_repair_end
      when: _gpu_repair_plan.request | default(none) is truthy

    - name: Note the result
      ansible.builtin.set_fact:
        gpu_repair_result: "{{ _gpu_repair_plan if _gpu_repair_end is skipped else _gpu_repair_end }}"

    - name: Copy the evidence to where it is read
      ansible.builtin.copy:
        src: "{{ gpu_repair_result.evidence }}"
        dest: "{{ gpufleet_report_host_dir | default('gpufleet-report', true) }}/evidence/"
        mode: "0640"
        directory_mode: "0755"
      delegate_to: "{{ gpufleet_report_host | default('localhost', true) }}"
      become: false
      diff: false
      when: gpu_repair_result.evidence | default('') is truthy and gpufleet_report_host | default('') is truthy
