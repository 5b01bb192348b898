---
- name: Report
  hosts: "{{ hostvars.localhost._gpufleet_run.hosts.everyone | default(['!all'], true) }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Report
      ansible.builtin.import_tasks: tasks/summary.yml
      vars:
        _gpufleet_state: "{{ hostvars.localhost._gpufleet_run }}"

    # The other lists go, or a later playbook that --limit leaves without hosts would take them for its own.
    - name: End the run  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _gpufleet_run:
          last_play: "{{ _gpufleet_report.failing + _gpufleet_report.bystander if _gpufleet_report.failing else [] }}"
          bystander: "{{ _gpufleet_report.bystander }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true

# With one host that does not fail. Ansible would otherwise end the run here, and skip the site's own later plays.
- name: Fail the hosts that the summary names
  hosts: "{{ hostvars.localhost._gpufleet_run.last_play | default(['!all'], true) }}"
  gather_facts: false
  tasks:
    - name: Mark the host as failed
      ansible.builtin.fail:
        msg: See the summary.
      when: inventory_hostname not in hostvars.localhost._gpufleet_run.bystander
