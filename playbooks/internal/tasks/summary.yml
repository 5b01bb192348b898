---
- name: Report once for all hosts
  run_once: true  # noqa: run-once[task]
  block:
    - name: Sum up
      gpufleet.nvidia._rollout:
        operation: report
        run: "{{ _gpufleet_state }}"
      register: _gpufleet_report

    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data: "{{ _gpufleet_report.stats }}"

    - name: Summary
      ansible.builtin.debug:
        msg: "{{ _gpufleet_report.lines }}"
