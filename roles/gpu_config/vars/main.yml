---
# A survey's answer wins over the inventory's consent, unless it is blank.
_gpu_config_reboot_ok: >-
  {{ (gpu_config_reboot_ok if gpufleet_reboot_ok | default(none) in [none, ''] else gpufleet_reboot_ok) | default(false, true) | bool }}
_gpu_config_drain_ok: >-
  {{ (gpu_config_drain_ok if gpufleet_drain_ok | default(none) in [none, ''] else gpufleet_drain_ok) | default(false, true) | bool }}
_gpu_config_drainers:
  slurm: gpufleet.nvidia.slurm_gres
  kubernetes: gpufleet.nvidia.gpu_operator
_gpu_config_gate: >-
  {{ 'shut' if gpu_config_drain and not _gpu_config_drain_ok | bool
     else 'hooks' if gpu_config_drain or gpu_config_before_disruption or gpu_config_after_disruption
     else 'open' }}
_gpu_config_has_mig: >-
  {{ gpu_config_policy is mapping and ([gpu_config_policy] + gpu_config_policy.overrides | default([], true) | list)
     | select('mapping') | selectattr('mig', 'defined') | rejectattr('mig', 'in', [none, '']) | list | length > 0 }}

_gpu_config_operator_driver: "{{ gpu_config_library_path | default('', true) is match('/run/nvidia/driver') }}"
_gpu_config_timer: "{{ gpu_config_timer_minutes | int > 0 }}"
_gpu_config_units: /etc/systemd/system
_gpu_config_drop_in: /etc/systemd/system/nvidia-persistenced.service.d/zz-gpufleet.conf
_gpu_config_udev_rule: /etc/udev/rules.d/90-gpufleet.rules
