---
- name: Examine the GPUs
  module_defaults:
    gpufleet.nvidia.gpu_health_info: "{{ _gpufleet_defaults | combine(gpufleet_health | default({}, true)) }}"
  vars:
    _gpufleet_defaults:
      expected_gpus: "{{ gpufleet_expected_gpus | default('') }}"
      library_path: "{{ gpu_config_library_path | default('', true) }}"
      timeout: "{{ gpufleet_health_timeout | default('') }}"
  gpufleet.nvidia.gpu_health_info:
  register: _gpufleet_health
