---
# Runs the site's task file gpufleet_maintain_tasks on drained nodes, one canary first. docs/rollout.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Plan for all hosts at once
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Plan the work  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
      gpufleet.nvidia._maintenance:
        request: {owner: maintain}
        plan_only: true
      register: _maintenance_result
      changed_when: ansible_check_mode and _maintenance_result.changed | default(false)
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    - name: Start the run
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: maintain
        _gpufleet_results: {plan: _maintenance_result}

- name: Do the work
  ansible.builtin.import_playbook: internal/batches.yml
  vars:
    _gpufleet_step: maintain
    _gpufleet_role: _maintenance
    _gpufleet_result: _maintenance_result
    _maintenance_request: {owner: maintain}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
