---
# What every scenario shares. A scenario's own molecule.yml is laid over it.
prerun: false

dependency:
  enabled: false

ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
  env:
    ANSIBLE_SSH_EXECUTABLE: ${MOLECULE_EPHEMERAL_DIRECTORY}/guests/ssh
    ANSIBLE_SSH_ARGS: -o ControlMaster=auto -o ControlPersist=10m -o ControlPath=/run/ssh-%C
    ANSIBLE_SSH_TRANSFER_METHOD: piped
    ANSIBLE_PIPELINING: "true"
    ANSIBLE_PYTHON_INTERPRETER: /usr/bin/python3
    ANSIBLE_TIMEOUT: "60"
    PYTHONWARNINGS: ignore:DSA is deprecated
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
  playbooks:
    create: ../_shared/create.yml
    destroy: ../_shared/destroy.yml
    converge: ${GUEST_PLAYBOOK:-converge.yml}

scenario:
  # Check mode comes first, since it must work on a fresh host.
  test_sequence: [create, prepare, check, converge, idempotence, verify, destroy]
  create_sequence: [create, prepare]
  check_sequence: [create, prepare, check]
  converge_sequence: [create, prepare, converge]
  destroy_sequence: [destroy]
