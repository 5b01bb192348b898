---
- name: Report
  hosts: "{{ _gpufleet_everyone }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  vars_files: [vars/site.yml]
  tasks:
    - name: Report once for all hosts
      run_once: true  # noqa: run-once[task]
      block:
        - name: Sum up
          gpufleet.nvidia._site:
            event: summary
            name: "{{ _gpufleet_playbook }}"
            given: {aimed: "{{ _gpufleet_target != 'gpu' }}"}
          register: _gpufleet_summary

        - name: Publish the summary
          ansible.builtin.set_stats:
            aggregate: true
            data: "{{ {'gpufleet_' ~ _gpufleet_playbook: _gpufleet_summary.hosts} }}"

        - name: Summary
          ansible.builtin.debug:
            var: _gpufleet_summary.lines

    - name: Mark the hosts that failed or were not reached
      ansible.builtin.fail:
        msg: "{{ _gpufleet_summary.hosts[inventory_hostname].message }}"
      when: _gpufleet_summary.hosts[inventory_hostname].status in ['failed', 'unreachable']
