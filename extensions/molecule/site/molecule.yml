---
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../../../examples/inventory
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml

scenario:
  name: site
  # checks.py runs site again later, which stands for the idempotence step. Check mode is an integration test.
  test_sequence: [create, prepare, converge, verify, destroy]
