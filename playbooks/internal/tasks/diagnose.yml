---
# No task here fails. What goes wrong is a line of the report, and says nothing against the GPUs.
- name: Test the GPUs, and then their health  # noqa: ignore-errors
  ignore_errors: true
  ignore_unreachable: true
  block:
    - name: Test the GPUs
      gpufleet.nvidia.gpu_diagnostics:
        gpus: "{{ _gpufleet_plan.tests.options.gpus | default(omit) }}"
        level: "{{ _gpufleet_plan.tests.options.level | default(omit) }}"
        tests: "{{ _gpufleet_plan.tests.options.tests | default(omit) }}"
        engine: "{{ _gpufleet_plan.tests.options.engine }}"
        duration: "{{ _gpufleet_plan.tests.options.duration | default(omit) }}"
        floors: "{{ _gpufleet_plan.tests.options.floors | default(omit) }}"
        min_pcie_width: "{{ _gpufleet_plan.tests.options.min_pcie_width | default(omit) }}"
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
      async: "{{ _gpufleet_plan.tests.limit | default(0) }}"
      poll: 0
      register: _gpufleet_diagnosis
      changed_when: false

    - name: Follow a burn-in
      ansible.builtin.include_tasks: burn_in.yml
      when: _gpufleet_diagnosis.ansible_job_id is defined

    - name: See what the load has brought out
      gpufleet.nvidia._examine:
        playbook: health
      register: _gpufleet_health
      failed_when: false
