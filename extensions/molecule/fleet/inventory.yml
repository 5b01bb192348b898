---
gpu:
  vars:
    gpufleet_expected_gpus: "{{ simulator_gpus | length }}"
    gpu_config_policy:
      persistence_mode: true
      power_limit: 90%
      overrides:
        - {gpus: "name:*A100*", application_clocks: "1593,1410", compute_mode: exclusive_process}
        - {gpus: "name:*H100*", locked_gpu_clocks: "1200,1500", mig: {3g.40gb: 1, 2g.20gb: 2}}
  hosts:
    node1:
      simulator_gpus: [a100, a100]
      gpu_config_timer_minutes: 30
    node2:
      simulator_gpus: [h100, h100]
      simulator_driver: "590"
      guest_suite: trixie
    node3:
      simulator_gpus: [t4, v100, t4]
