---
gpu_repair_max_resets: 2
gpu_repair_max_reboots: 2
gpu_repair_window_days: 3
gpu_repair_bug_report_timeout: 600
gpu_repair_condition: true
gpu_repair_taint: false
