---
scenario:
  name: repair
  # The checks run the playbook themselves.
  test_sequence: [create, prepare, verify, destroy]
