---
- name: Use the machine as alice and bob
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the checks
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, pytest, --quiet, --exitfirst, --tb=short, "{{ playbook_dir }}/checks.py"]
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: checks
      changed_when: false

    - name: Show the outcome
      ansible.builtin.debug:
        var: checks.stdout
