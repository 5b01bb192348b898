---
# It acts on a cluster, not on hosts: give the variables with --extra-vars, or in group_vars/all.
# A limit without localhost skips the work, and AWX would show that job as a success. Its template sets this variable.
- name: Check the limit
  hosts: "{{ ['all', 'localhost'] if _gpufleet_refuse_limit | default(false) else ['localhost'] }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Refuse a limit that leaves the cluster out  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          The limit is {{ ansible_limit }}, but the GPU Operator is set up for a whole cluster, from localhost.
          Launch without a limit. Nothing was changed.
      when: "'localhost' not in ansible_play_hosts_all"
      run_once: true

- name: Set up the GPU Operator
  hosts: localhost
  gather_facts: false
  roles:
    - gpufleet.nvidia.gpu_operator
  tasks:
    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data:
          gpufleet_gpu_operator: "{{ {inventory_hostname: gpu_operator_result} }}"
