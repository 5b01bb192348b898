---
- name: Check the target
  ansible.builtin.import_playbook: _preflight.yml

- name: Check the health of the GPUs
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  become: true
  gather_facts: false
  vars:
    _gpufleet_health_options: "{{ gpufleet_health | default({}, true) }}"
    _gpufleet_health_fail_on: "{{ gpufleet_health_fail_on | default('', true) | trim | lower or 'fail' }}"
    _gpufleet_health_failing: {fail: [fail], warn: [warn, fail], never: []}
  tasks:
    - name: Check the variables
      ansible.builtin.assert:
        quiet: true
        that:
          - _gpufleet_health_options is mapping
          - _gpufleet_health_fail_on in _gpufleet_health_failing
        fail_msg: >-
          gpufleet_health must be a mapping of gpu_health_info's options, and is
          {{ _gpufleet_health_options | to_json }}.
          gpufleet_health_fail_on must be fail, warn or never, and is {{ _gpufleet_health_fail_on }}.

    - name: Examine the GPUs
      module_defaults:
        gpufleet.nvidia.gpu_health_info: "{{ _gpufleet_health_defaults | combine(_gpufleet_health_options) }}"
      vars:
        _gpufleet_health_defaults:
          expected_gpus: "{{ gpufleet_expected_gpus | default('') }}"
          library_path: "{{ gpu_config_library_path | default('', true) }}"
          timeout: "{{ gpufleet_health_timeout | default('') }}"
      gpufleet.nvidia.gpu_health_info:
      register: _gpufleet_health

    # Not gpufleet_health: AWX hands a job's summary to the next job as variables, and that name holds the options.
    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data:
          gpufleet_health_status: "{{ {inventory_hostname: _gpufleet_health_summary} }}"
      vars:
        _gpufleet_health_summary:
          status: "{{ _gpufleet_health.status }}"
          findings: "{{ _gpufleet_health.findings }}"
          not_checked: "{{ _gpufleet_health.not_checked | map(attribute='check') | unique | list }}"

    - name: Show the findings
      ansible.builtin.debug:
        msg:
          status: "{{ _gpufleet_health.status }}"
          findings: "{{ _gpufleet_health.findings }}"
          not_checked: "{{ _gpufleet_health.not_checked | map(attribute='check') | unique | join(', ') }}"
      failed_when: _gpufleet_health.status in _gpufleet_health_failing[_gpufleet_health_fail_on]
