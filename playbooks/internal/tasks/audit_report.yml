---
- name: Report once for all hosts
  run_once: true  # noqa: run-once[task] (the play's strategy is linear)
  block:
    - name: Write the report
      gpufleet.nvidia._audit_report:
        register_name: "{{ _gpufleet_audit_register }}"
        dest: "{{ gpufleet_report_dir | default(omit) }}"
        reports: "{{ gpufleet_audit_reports | default(omit) }}"
        # A survey has a variable of its own, because even a blank answer would outrank the inventory.
        strict: >-
          {{ gpufleet_audit_strict | default(omit) if gpufleet_strict | default('') in ['', none] else gpufleet_strict }}
        slice: "{{ gpufleet_audit_slice | default(omit) }}"
      register: _gpufleet_audit_report

    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: false
        data: "{{ _gpufleet_audit_report.stats }}"

    - name: Show the totals
      ansible.builtin.debug:
        msg: "{{ _gpufleet_audit_report.summary }}"

    - name: Copy the report to where it is read
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ gpufleet_report_host_dir | default('gpufleet-report', true) }}/"
        mode: "0644"
      loop: "{{ _gpufleet_audit_report.files }}"
      delegate_to: "{{ gpufleet_report_host | default('localhost', true) }}"
      diff: false
      when: _gpufleet_audit_report.upload and gpufleet_report_host | default('', true) | length > 0

    - name: Fail on findings
      ansible.builtin.fail:
        msg: "{{ _gpufleet_audit_report.verdict }}"
      when: _gpufleet_audit_report.verdict | length > 0
