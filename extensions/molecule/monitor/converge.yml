---
- name: Record the GPUs
  hosts: gpu
  become: true
  roles:
    - role: gpufleet.nvidia.gpu_monitor
      gpu_monitor_interval: 10s
      gpu_monitor_max_age: 30d
      gpu_monitor_max_size: 1GiB
