---
slurm_controller:
  hosts:
    controller:
slurm_node:
  hosts:
    node[1:2]:
gpu_monitor:
  hosts:
    node1:
gpu:
  children:
    slurm_node:
  vars:
    simulator_gpus: [a100, a100]
    gpu_config_policy: {persistence_mode: true, power_limit: 300}
    gpu_monitor_interval: 1s
    slurm_gres_types: {"*A100*": a100, "*L40S*": l40s}
    slurm_health_enabled: true
all:
  vars:
    guest_mounts:
      /mnt/slurm: "{{ inventory_dir }}/../slurm"
