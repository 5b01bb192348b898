---
# Writes a policy from what the fleet's GPUs have now. docs/adopt.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Draft a policy
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Read the settings  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
      gpufleet.nvidia._draft_host:
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
      register: _gpufleet_observed
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    - name: Read the results
      ansible.builtin.import_tasks: internal/tasks/read.yml
      vars:
        _gpufleet_playbook: draft_policy
        _gpufleet_results: {read: _gpufleet_observed}

    - name: Write the draft  # noqa: run-once[task]
      gpufleet.nvidia._draft_policy:
        run: "{{ _gpufleet_update.run }}"
        dest: "{{ gpufleet_report_dir | default('') }}"
      register: _gpufleet_update
      run_once: true

    - name: Keep the run's state
      ansible.builtin.import_tasks: internal/tasks/save.yml

    - name: Copy the draft to where it is read  # noqa: run-once[task]
      ansible.builtin.copy:
        src: "{{ _gpufleet_update.folder }}/"
        dest: "{{ gpufleet_report_host_dir | default('gpufleet-report', true) }}/draft-{{ now(true, '%Y%m%dT%H%M%SZ') }}/"
        mode: "0644"
      delegate_to: "{{ gpufleet_report_host | default('localhost', true) }}"
      become: false
      diff: false
      run_once: true
      when: _gpufleet_update.folder is defined and gpufleet_report_host | default('', true) | length > 0

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
