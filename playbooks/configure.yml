---
# Applies the GPU policy, in batches of the hosts that need a change. docs/rollout.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Plan for all hosts at once
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Plan the policy
      ansible.builtin.import_tasks: internal/tasks/plan_policy.yml

    - name: Start the run
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: configure
        _gpufleet_results: {plan: gpu_config_result}

- name: Apply the policy
  ansible.builtin.import_playbook: internal/batches.yml
  vars: {_gpufleet_step: policy, _gpufleet_role: gpu_config, _gpufleet_result: gpu_config_result}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
