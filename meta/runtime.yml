---
requires_ansible: ">=2.16.0"
action_groups:
  gpu:
    - api_restriction
    - application_clocks
    - ecc
    - gpu_config
    - gpu_facts
    - locked_clocks
    - persistence_mode
    - power_limit
