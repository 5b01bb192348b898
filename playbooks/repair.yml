---
# Takes each node that fails health from its fault back into service, or into quarantine. docs/repair.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Plan for all hosts at once
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Look for faults  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
      gpufleet.nvidia._repair:
        plan_only: true
      register: gpu_repair_result
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    - name: Start the run
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: repair
        _gpufleet_results: {plan: gpu_repair_result}
        _gpufleet_options: {breaker: "{{ gpufleet_repair_breaker | default(none) }}"}

- name: Repair the nodes
  ansible.builtin.import_playbook: internal/batches.yml
  vars: {_gpufleet_step: repair, _gpufleet_role: gpu_repair, _gpufleet_result: gpu_repair_result}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
