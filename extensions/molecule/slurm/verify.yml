---
- name: Use the cluster, and change it step by step
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the tests
      ansible.builtin.include_tasks: tasks/pytest.yml
      loop:
        - hooks/test_energy_and_clocks.py  # First, because boards that have shards take no clock lock.
        - gres/test_converged.py
        - hooks/test_jobs.py
        - gres/test_changes.py
