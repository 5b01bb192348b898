---
- name: Hook in, and tag the node
  ansible.builtin.import_role:
    name: gpufleet.nvidia.slurm_hooks
    tasks_from: feature
  vars:
    _slurm_hooks_feature: nvgpufreq
    _slurm_hooks_present: "{{ slurm_nvgpufreq_state == 'present' }}"
    _slurm_hooks_enabled: "{{ _slurm_nvgpufreq_on }}"
    _slurm_hooks_options:
      method: "{{ slurm_nvgpufreq_method }}"
      clock_range: "{{ slurm_nvgpufreq_clock_range }}"
      source: "{{ lookup('ansible.builtin.file', 'nvgpufreq.c') }}"

- name: Restrict application clocks to root
  gpufleet.nvidia.gpu_config:
    api_restriction: {application_clocks: restricted}
    on_unsupported: skip
    on_lost: skip
    library_path: "{{ gpu_config_library_path | default(omit, true) }}"
  when: _slurm_nvgpufreq_on

- name: Restrict them at boot as well, or stop doing so
  gpufleet.nvidia._install:
    files:
      - path: /etc/systemd/system/gpufleet-nvgpufreq.service
        content: "{{ lookup('ansible.builtin.file', 'gpufleet-nvgpufreq.service', rstrip=false) if _slurm_nvgpufreq_on else omit }}"
    units:
      - name: gpufleet-nvgpufreq.service
        enabled: "{{ _slurm_nvgpufreq_on }}"
  when: _slurm_nvgpufreq_on or _slurm_hooks_node.unit
