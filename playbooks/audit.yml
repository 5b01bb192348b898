---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Audit the GPUs
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  become: true
  gather_facts: false
  tasks:
    - name: Read settings and health  # noqa: ignore-errors (a broken host is a row of the report)
      gpufleet.nvidia._audit_host:
        policy: "{{ gpu_config_policy if 'gpu_config_policy' in hostvars[inventory_hostname] else omit }}"
        host_policy: "{{ gpu_config_host_policy if 'gpu_config_host_policy' in hostvars[inventory_hostname] else omit }}"
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
        expected_gpus: "{{ gpufleet_expected_gpus | default(omit) }}"
        health: "{{ gpufleet_health | default(omit) }}"
        timeout: "{{ gpufleet_audit_timeout | default(omit) }}"
      register: _gpufleet_audit_host
      ignore_errors: true
      ignore_unreachable: true

# A play of its own, so that the hosts are read with whatever strategy the site prefers: run_once needs linear.
- name: Report
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Report on what was read
      ansible.builtin.import_tasks: internal/tasks/audit_report.yml
      vars:
        _gpufleet_audit_register: _gpufleet_audit_host
