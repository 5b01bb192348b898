---
requires_ansible: ">=2.16.0"
action_groups:
  gpu:
    - api_restriction
    - application_clocks
    - ecc
    - gpu_config
    - gpu_facts
    - gpu_health_info
    - gpu_history_info
    - locked_clocks
    - mig
    - persistence_mode
    - power_cap
    - power_limit
