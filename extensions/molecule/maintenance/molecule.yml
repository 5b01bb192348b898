---
scenario:
  name: maintenance
  # The checks run every playbook themselves, check mode and second runs included.
  test_sequence: [create, prepare, verify, destroy]
