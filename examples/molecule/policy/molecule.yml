---
# Tests a policy on simulated GPUs, with no root, container or GPU. See docs/simulator.md.
prerun: false

dependency:
  enabled: false

ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/fleet/inventory.json
  env:
    ANSIBLE_PIPELINING: "true"

scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
  converge_sequence: [create, converge]
  create_sequence: [create]
  destroy_sequence: [destroy]
