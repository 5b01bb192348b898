---
- name: Sum up  # noqa: run-once[task]
  gpufleet.nvidia._fleet:
    question: "{{ _gpufleet_playbook }}"
  register: _gpufleet_summary
  run_once: true

- name: Publish the summary  # noqa: run-once[task]
  ansible.builtin.set_stats:
    aggregate: true
    data: "{{ {_gpufleet_stats_key: _gpufleet_summary.hosts} }}"
  run_once: true

- name: Summary  # noqa: run-once[task]
  ansible.builtin.debug:
    var: _gpufleet_summary.lines
  run_once: true

- name: Mark the hosts that failed or were not reached
  ansible.builtin.fail:
    msg: "{{ _gpufleet_summary.hosts[inventory_hostname].message }}"
  when: _gpufleet_summary.hosts[inventory_hostname].status in ['failed', 'unreachable']
