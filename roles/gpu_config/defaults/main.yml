---
gpu_config_state: present
gpu_config_policy: null
gpu_config_host_policy: null
gpu_config_persist: true
gpu_config_image: false
gpu_config_library_path: null
gpu_config_driver_wait: 120
gpu_config_timer_minutes: 0
gpu_config_reboot_ok: false
gpu_config_reboot_timeout: 1800
gpu_config_drain: null
gpu_config_drain_ok: false
gpu_config_before_disruption: null
gpu_config_after_disruption: null
