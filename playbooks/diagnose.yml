---
# Proves that the fleet's GPUs work, and writes the acceptance report. docs/diagnostics.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Plan for all hosts, and test the idle ones that are not to be drained
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Check the tolerance before any test  # noqa: run-once[task]
      gpufleet.nvidia._diagnose_report:
        tolerance: "{{ gpufleet_diagnose_tolerance | default('') }}"
      run_once: true

    - name: Plan the tests  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
      gpufleet.nvidia._maintenance:
        request: {owner: diagnose}
        plan_only: true
      register: _gpufleet_plan
      changed_when: false
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    - name: Test in place
      ansible.builtin.import_tasks: internal/tasks/diagnose.yml
      when: _gpufleet_plan.in_place | default(false) and _gpufleet_plan.needs_drain and not ansible_check_mode

    - name: Start the run
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: diagnose
        _gpufleet_results: {plan: _gpufleet_plan}

- name: Drain and test the others
  ansible.builtin.import_playbook: internal/batches.yml
  vars:
    _gpufleet_step: diagnose
    _gpufleet_role: _maintenance
    _gpufleet_result: _maintenance_result
    _maintenance_request: {owner: diagnose}

- name: Compare the GPUs
  hosts: "{{ hostvars.localhost._gpufleet_run.hosts.everyone | default(['!all'], true) }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Write the report once for all hosts
      run_once: true  # noqa: run-once[task]
      when: not ansible_check_mode
      block:
        - name: Write the report
          gpufleet.nvidia._diagnose_report:
            run: "{{ hostvars.localhost._gpufleet_run }}"
            dest: "{{ gpufleet_report_dir | default('') }}"
            tolerance: "{{ gpufleet_diagnose_tolerance | default('') }}"
          register: _gpufleet_update

        - name: Keep the run's state
          ansible.builtin.import_tasks: internal/tasks/save.yml

        - name: Copy the report to where it is read
          ansible.builtin.copy:
            src: "{{ item }}"
            dest: "{{ gpufleet_report_host_dir | default('gpufleet-report', true) }}/"
            mode: "0644"
          loop: "{{ _gpufleet_update.files | default([]) }}"
          delegate_to: "{{ gpufleet_report_host | default('localhost', true) }}"
          diff: false
          when: gpufleet_report_host | default('', true) | length > 0

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
