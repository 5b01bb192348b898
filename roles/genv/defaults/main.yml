---
genv_state: present

genv_version: 1.4.3
genv_python: ""
genv_index_url: ""
genv_wheel_dir: ""

genv_tmpdir: /var/tmp/genv
genv_group: ""
genv_ssh_accept_env: false

genv_bypass: false
genv_terminate_processes: true
genv_preactivate: false
genv_preactivate_gpus:
genv_preactivate_prompt: true
genv_preactivate_environment_name: ""
genv_environment: {}

genv_enforce: false
genv_enforce_trust_all_users: false
genv_enforce_interval: 10
genv_enforce_env_devices: true
genv_enforce_env_memory: true
genv_enforce_non_env_processes: false
genv_enforce_max_devices_per_user:
genv_enforce_max_devices_for_user: {}

genv_monitor: false
genv_monitor_address: 127.0.0.1
genv_monitor_port: 8000
genv_monitor_interval: 10
