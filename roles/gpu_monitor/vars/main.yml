---
_gpu_monitor_unit: gpufleet-record.service
_gpu_monitor_state: "{{ gpu_monitor_state | default('', true) | string | trim | lower or 'present' }}"
