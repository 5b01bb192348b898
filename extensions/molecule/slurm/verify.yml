---
- name: Verify the converged cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run jobs
      ansible.builtin.import_tasks: gres/pytest.yml
      vars:
        tests: test_converged.py

- name: Verify the hooks
  ansible.builtin.import_playbook: verify_hooks.yml

- name: Verify changes to the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Change it step by step
      ansible.builtin.import_tasks: gres/pytest.yml
      vars:
        tests: test_changes.py
