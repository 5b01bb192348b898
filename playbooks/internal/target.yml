---
# With localhost, so that it runs when the target is empty. With the target, so that it runs under --limit.
- name: Check the target
  hosts: ["{{ gpufleet_hosts | default('gpu', true) }}", localhost]
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Refuse a target that is empty or would be ignored  # noqa: run-once[task]
      gpufleet.nvidia._rollout:
        operation: check_target
        pattern: "{{ gpufleet_hosts | default('gpu', true) }}"
        matches: "{{ query('ansible.builtin.inventory_hostnames', gpufleet_hosts | default('gpu', true)) | length }}"
      run_once: true
      tags: always
