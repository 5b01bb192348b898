---
- name: Run the scenario's checks.py
  hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    _checks_file: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/checks.py"
  tasks:
    - name: Run the checks
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, pytest, --quiet, --exitfirst, --durations=5, "{{ _checks_file }}"]
      register: checks
      changed_when: false

    - name: Show the outcome
      ansible.builtin.debug:
        var: checks.stdout
