---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

# An error on a host is printed once, in the summary, which also fails that host.
- name: Share the power budgets among the GPUs
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  ignore_unreachable: true
  module_defaults:
    gpufleet.nvidia._power_share:
      library_path: "{{ gpu_config_library_path | default(omit, true) }}"
  tasks:
    - name: Check the budgets  # noqa: run-once[task]
      gpufleet.nvidia._power_budget:
        operation: check
        budgets: "{{ gpufleet_power_budgets | default('') }}"
      run_once: true

    - name: Read the GPUs' limits
      gpufleet.nvidia._power_share:
        operation: read
      register: _gpufleet_power_read
      failed_when: false

    - name: Share the budgets out  # noqa: run-once[task]
      gpufleet.nvidia._power_budget:
        operation: plan
        budgets: "{{ gpufleet_power_budgets | default('') }}"
        results: _gpufleet_power_read
      register: _gpufleet_power_plan
      run_once: true

    - name: Lower the GPUs that are above their share
      gpufleet.nvidia._power_share:
        operation: lower
        share: "{{ _gpufleet_power_plan.hosts[inventory_hostname] }}"
      when: inventory_hostname in _gpufleet_power_plan.hosts and _gpufleet_power_read.gpus is defined
      register: _gpufleet_power_lower
      failed_when: false

    - name: Confirm that every lowering was read back  # noqa: run-once[task]
      gpufleet.nvidia._power_budget:
        operation: confirm
        results: _gpufleet_power_lower
      register: _gpufleet_power_confirm
      run_once: true

    - name: Raise the GPUs that are below their share
      gpufleet.nvidia._power_share:
        operation: finish
        share: "{{ _gpufleet_power_plan.hosts[inventory_hostname] }}"
      when: _gpufleet_power_lower.must_raise | default(false) and _gpufleet_power_confirm.unconfirmed | length == 0
      register: _gpufleet_power_finish
      failed_when: false

    - name: Start the report
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: power_budget
        _gpufleet_options:
          groups: "{{ _gpufleet_power_plan.groups }}"
          removed: "{{ _gpufleet_power_plan.removed }}"
          concerned: "{{ _gpufleet_power_plan.hosts | list }}"
        _gpufleet_results:
          read: _gpufleet_power_read
          lower: _gpufleet_power_lower
          finish: _gpufleet_power_finish

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
