---
- name: Verify the hooks
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run real jobs
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, pytest, --exitfirst, --durations=0, "{{ playbook_dir }}/hooks"]
      changed_when: false
      register: _hooks_jobs

    - name: Show what ran
      ansible.builtin.debug:
        var: _hooks_jobs.stdout
