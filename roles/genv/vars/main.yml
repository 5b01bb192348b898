---
_genv_home: /opt/gpufleet/genv
_genv_profile: /etc/profile.d/gpufleet-genv.sh
_genv_tmpfiles: /etc/tmpfiles.d/gpufleet-genv.conf
_genv_units: /etc/systemd/system/gpufleet-genv
_genv_marker: "# {mark} gpufleet.nvidia.genv"
_genv_wheel_dir: "{{ genv_wheel_dir | default('', true) | trim }}"
_genv_wheels: "{{ query('ansible.builtin.fileglob', _genv_wheel_dir ~ '/*.whl') if _genv_wheel_dir else [] }}"

_genv_variables:
  state: "{{ genv_state }}"
  version: "{{ genv_version }}"
  python: "{{ genv_python }}"
  tmpdir: "{{ genv_tmpdir }}"
  group: "{{ genv_group }}"
  ssh_accept_env: "{{ genv_ssh_accept_env }}"
  bypass: "{{ genv_bypass }}"
  terminate_processes: "{{ genv_terminate_processes }}"
  preactivate: "{{ genv_preactivate }}"
  preactivate_gpus: "{{ genv_preactivate_gpus }}"
  preactivate_prompt: "{{ genv_preactivate_prompt }}"
  preactivate_environment_name: "{{ genv_preactivate_environment_name }}"
  environment: "{{ genv_environment }}"
  enforce: "{{ genv_enforce }}"
  enforce_trust_all_users: "{{ genv_enforce_trust_all_users }}"
  enforce_interval: "{{ genv_enforce_interval }}"
  enforce_env_devices: "{{ genv_enforce_env_devices }}"
  enforce_env_memory: "{{ genv_enforce_env_memory }}"
  enforce_non_env_processes: "{{ genv_enforce_non_env_processes }}"
  enforce_max_devices_per_user: "{{ genv_enforce_max_devices_per_user }}"
  enforce_max_devices_for_user: "{{ genv_enforce_max_devices_for_user }}"
  monitor: "{{ genv_monitor }}"
  monitor_address: "{{ genv_monitor_address }}"
  monitor_port: "{{ genv_monitor_port }}"
  monitor_interval: "{{ genv_monitor_interval }}"
