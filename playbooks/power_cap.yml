---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Cap the power of every GPU
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Check the cap  # noqa: run-once[task]
      gpufleet.nvidia._rollout:
        operation: check_cap
        cap: "{{ gpufleet_power_cap | default('') }}"
        duration: "{{ gpufleet_power_cap_for | default('') }}"
      run_once: true

    - name: Set or lift the cap  # noqa: ignore-errors (the summary lists the host, and then fails it)
      gpufleet.nvidia.power_cap:
        limit: "{{ gpufleet_power_cap }}"
        duration: "{{ gpufleet_power_cap_for | default('') }}"
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
        timeout: 20
      register: _gpufleet_cap
      ignore_errors: true
      ignore_unreachable: true

    - name: Start the report
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: power_cap
        _gpufleet_results: {power_cap: _gpufleet_cap}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
