---
requires_ansible: ">=2.16.0"
action_groups:
  gpu:
    - api_restriction
    - application_clocks
    - ecc
    - gpu_config
    - gpu_diagnostics
    - gpu_facts
    - gpu_health_info
    - gpu_history_info
    - locked_clocks
    - mig
    - persistence_mode
    - power_cap
    - power_limit
# These modules use NVML, and share the action that sends pynvml along. A redirect of their actions would not do: on
# ansible-core 2.22 it loses their module_defaults.
plugin_routing:
  modules:
    _audit_host: {action_plugin: gpufleet.nvidia._nvml}
    _draft_host: {action_plugin: gpufleet.nvidia._nvml}
    _hardware_check: {action_plugin: gpufleet.nvidia._nvml}
    _power_share: {action_plugin: gpufleet.nvidia._nvml}
    api_restriction: {action_plugin: gpufleet.nvidia._nvml}
    application_clocks: {action_plugin: gpufleet.nvidia._nvml}
    ecc: {action_plugin: gpufleet.nvidia._nvml}
    gpu_config: {action_plugin: gpufleet.nvidia._nvml}
    gpu_diagnostics: {action_plugin: gpufleet.nvidia._nvml}
    gpu_facts: {action_plugin: gpufleet.nvidia._nvml}
    gpu_health_info: {action_plugin: gpufleet.nvidia._nvml}
    locked_clocks: {action_plugin: gpufleet.nvidia._nvml}
    mig: {action_plugin: gpufleet.nvidia._nvml}
    persistence_mode: {action_plugin: gpufleet.nvidia._nvml}
    power_cap: {action_plugin: gpufleet.nvidia._nvml}
    power_limit: {action_plugin: gpufleet.nvidia._nvml}
    # Without a named action, ansible-core 2.16 warns of every module whose name begins with an underscore.
    _container_toolkit: {action_plugin: ansible.builtin.normal}
    _genv_setup: {action_plugin: ansible.builtin.normal}
    _install: {action_plugin: ansible.builtin.normal}
    _job_stats: {action_plugin: ansible.builtin.normal}
    _monitor: {action_plugin: ansible.builtin.normal}
    _repair_evidence: {action_plugin: ansible.builtin.normal}
    _slurm_gres_files: {action_plugin: ansible.builtin.normal}
    _slurm_gres_plan: {action_plugin: ansible.builtin.normal}
    _slurm_hooks: {action_plugin: ansible.builtin.normal}
    _slurm_registration: {action_plugin: ansible.builtin.normal}
    _slurm_reload: {action_plugin: ansible.builtin.normal}
