---
- name: Check the target
  ansible.builtin.import_playbook: _preflight.yml

- name: Cap the power of every GPU
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Check the cap  # noqa: run-once[task]
      gpufleet.nvidia._fleet:
        question: valid_cap
        value: "{{ gpufleet_power_cap | default('') }}"
      run_once: true

    - name: Set or lift the cap  # noqa: ignore-errors (the summary lists the host, and then fails it)
      gpufleet.nvidia.power_cap:
        limit: "{{ gpufleet_power_cap }}"
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
        timeout: 20
      register: _gpufleet_cap
      ignore_errors: true
      ignore_unreachable: true

    - name: Report
      ansible.builtin.import_tasks: tasks/summary.yml
      vars:
        _gpufleet_playbook: power_cap
        # Not gpufleet_power_cap: AWX hands a job's summary to the next job as variables.
        _gpufleet_stats_key: gpufleet_power_cap_status
