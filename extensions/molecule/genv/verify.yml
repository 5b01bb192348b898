---
- name: Use the machine as alice and bob
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the checks
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, '-m', 'pytest', '--quiet', '--exitfirst', '--tb=short'] + files }}"
        chdir: "{{ playbook_dir }}"
      vars:
        # The mistakes do not depend on the distribution, so one suite has them.
        files: "{{ ['checks.py'] + (['mistakes.py'] if lookup('env', 'GUEST_SUITE') == 'trixie' else []) + ['removal.py'] }}"
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: checks
      changed_when: false

    - name: Show the outcome
      ansible.builtin.debug:
        var: checks.stdout
