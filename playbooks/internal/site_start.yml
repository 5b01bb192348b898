---
- name: Check the target
  ansible.builtin.import_playbook: target.yml

- name: Look at the hosts
  hosts: "{{ (_gpufleet_targeted + _gpufleet_slurm_others) | unique(case_sensitive=true) | list or ['!all'] }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  vars:
    _gpufleet_targeted: "{{ query('ansible.builtin.inventory_hostnames', gpufleet_hosts | default('gpu', true)) }}"
    _gpufleet_slurm_hosts: "{{ groups.slurm_node | default([]) + groups.slurm_other | default([]) }}"
    _gpufleet_slurm_others: >-
      {{ groups.slurm_other | default([])
         if _gpufleet_playbook | default('') == 'slurm' or _gpufleet_slurm_hosts | intersect(_gpufleet_targeted)
         else [] }}
  tasks:
    - name: Examine the host  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
      gpufleet.nvidia._examine:
        playbook: "{{ _gpufleet_playbook }}"
        targeted: "{{ 'slurm_other' not in group_names or inventory_hostname in _gpufleet_targeted }}"
      register: _gpufleet_examination
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    - name: Plan the policy
      ansible.builtin.import_tasks: tasks/plan_policy.yml
      when: _gpufleet_examination.plans | default(false)

    - name: Start the run
      ansible.builtin.import_tasks: tasks/start.yml
      vars:
        _gpufleet_results: {inventory: _gpufleet_examination, plan: gpu_config_result}
