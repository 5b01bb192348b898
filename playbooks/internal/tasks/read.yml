---
# _gpufleet_results names, for each step that the hosts of this play have taken, the variable with its result.
- name: Read the results  # noqa: run-once[task]
  gpufleet.nvidia._rollout:
    operation: start
    playbook: "{{ _gpufleet_playbook }}"
    results: "{{ _gpufleet_results }}"
    settings:
      target: "{{ gpufleet_hosts | default('gpu', true) }}"
      targeted: "{{ _gpufleet_targeted | default([]) }}"
      batch: "{{ gpufleet_batch | default(none) }}"
      max_fail_percentage: "{{ gpufleet_max_fail_percentage | default(none) }}"
      max_out_of_service: "{{ gpufleet_max_out_of_service | default(none) }}"
      options: "{{ _gpufleet_options | default({}) }}"
  register: _gpufleet_update
  run_once: true
