---
gpu_config_policy:
  persistence_mode: true
  ecc: true
  power_limit: 90%
  overrides:
    - {gpus: "name:*A100*", power_limit: 350}
