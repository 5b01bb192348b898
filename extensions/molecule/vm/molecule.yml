---
scenario:
  name: vm
  # Other scenarios cover these playbooks' check mode and second runs.
  test_sequence: [create, prepare, converge, verify, destroy]
