---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Check the health of the GPUs
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    # An unfit host fails here and not after the summary, since a second task for it would cost nearly as much again.
    - name: Examine the hosts and report
      block:
        - name: Examine the GPUs
          gpufleet.nvidia._examine:
            playbook: health
          register: _gpufleet_health
      always:
        - name: Read the results
          ansible.builtin.import_tasks: internal/tasks/read.yml
          vars:
            _gpufleet_playbook: health
            _gpufleet_results: {health: _gpufleet_health}

        - name: Report
          ansible.builtin.import_tasks: internal/tasks/summary.yml
          vars:
            _gpufleet_state: "{{ _gpufleet_update.run }}"
