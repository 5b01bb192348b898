---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Check our assumptions about NVML
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  become: true
  gather_facts: false
  vars:
    # A relative path would otherwise be taken from the installed collection's folder.
    _gpufleet_folder: >-
      {{ ['.' | realpath, gpufleet_report_dir | default('gpufleet-report', true) | expanduser] | path_join }}
    _gpufleet_file: "{{ _gpufleet_folder }}/assumptions-{{ inventory_hostname | replace('/', '_') }}.json"
  tasks:
    - name: Run the checks
      gpufleet.nvidia._hardware_check:
        gpus: "{{ omit if gpufleet_assumptions_gpus | default('') in ['', none] else gpufleet_assumptions_gpus }}"
        write: "{{ gpufleet_assumptions_write_ok | default(false, true) | bool }}"
        disrupt: "{{ gpufleet_assumptions_disrupt_ok | default(false, true) | bool }}"
        library_path: "{{ gpu_config_library_path | default(omit, true) }}"
      register: _gpufleet_assumptions

    - name: Save the report on the controller
      delegate_to: localhost
      become: false
      check_mode: false
      diff: false
      block:
        - name: Create the folder  # noqa: risky-file-permissions (a folder that exists keeps its mode)
          ansible.builtin.file:
            path: "{{ _gpufleet_folder }}"
            state: directory
          changed_when: false

        - name: Write the report
          ansible.builtin.copy:
            content: "{{ _gpufleet_assumptions.report | to_nice_json(indent=2, sort_keys=false) }}\n"
            dest: "{{ _gpufleet_file }}"
            mode: "0644"
          changed_when: false

    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data:
          gpufleet_check_assumptions: "{{ {inventory_hostname: _gpufleet_assumptions.summary} }}"

    - name: Show the verdicts
      ansible.builtin.debug:
        msg: "{{ _gpufleet_assumptions.summary | combine({'report': _gpufleet_file}) }}"

    - name: Fail if the checks stopped early
      ansible.builtin.fail:
        msg: "{{ _gpufleet_assumptions.problem }}"
      when: _gpufleet_assumptions.problem | length > 0
