---
gpu_monitor_state: present
gpu_monitor_interval: 10s
gpu_monitor_max_age: 30d
gpu_monitor_max_size: 1GiB
gpu_monitor_directory: /var/lib/gpufleet/history
gpu_monitor_textfile_dir: /var/lib/prometheus/node-exporter
gpu_monitor_textfile_interval: 60s
gpu_monitor_keep_history: false
