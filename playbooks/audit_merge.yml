---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

# No host is contacted. The play's hosts are those that the merged report must cover.
- name: Merge the reports of several audits
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Report on all parts
      ansible.builtin.import_tasks: internal/tasks/audit_report.yml
      vars:
        _gpufleet_audit_register: ""
