---
# Each task only does what the first one names. The file includes itself until nothing is left.
- name: Take the next steps  # noqa: var-naming[no-role-prefix]
  gpufleet.nvidia._maintenance:
    request: "{{ _maintenance_request }}"
    goes_on: "{{ _maintenance_goes_on | default(false) }}"
    failure: "{{ '' if _maintenance_goes_on is defined else _maintenance_request.failure | default('') }}"
  register: _maintenance_result

- name: Do the step that takes a task
  when: _maintenance_result.next is truthy
  block:
    - name: Make sure that the node is still drained
      gpufleet.nvidia._maintenance:
        request: "{{ _maintenance_request }}"
        goes_on: true
        confirms: true
      when: _maintenance_result.needs_empty_node

    - name: Show the plan to the site's tasks
      ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
        gpu_config_plan: "{{ _maintenance_result.plan }}"
        gpu_config_result: "{{ _maintenance_result.progress.result }}"
        gpu_config_deferred: false
      when: _maintenance_result.tasks is truthy

    - name: Run the site's tasks
      ansible.builtin.include_tasks: "{{ _maintenance_result.tasks }}"
      vars:
        _maintenance_within: true
      when: _maintenance_result.tasks is truthy

    - name: Reboot
      ansible.builtin.reboot:
        msg: Rebooting for GPU maintenance
        reboot_timeout: "{{ gpu_config_reboot_timeout | default(1800) }}"
      when: _maintenance_result.next == 'reboot'

    - name: Rewrite Slurm's gres for the new MIG layout
      ansible.builtin.include_role:
        name: gpufleet.nvidia.slurm_gres
      vars:
        _slurm_gres_drained_as: "{{ _maintenance_result.drained_as }}"
      when: _maintenance_result.next == 'refresh_devices'
  rescue:
    - name: Keep the node out of service  # noqa: var-naming[no-role-prefix]
      gpufleet.nvidia._maintenance:
        request: "{{ _maintenance_request }}"
        goes_on: true
        failure: >-
          The task "{{ ansible_failed_task.name | default(ansible_failed_task.action, true) }}" failed:
          {{ ansible_failed_result.msg | default('it gave no message.', true) }}
      register: _maintenance_result

- name: Go on
  ansible.builtin.include_tasks: main.yml
  vars:
    _maintenance_goes_on: true
  when: _maintenance_result.next is truthy

- name: Tell the site how the drain went
  ansible.builtin.set_fact:  # noqa: var-naming[no-role-prefix]
    gpu_config_deferred: "{{ _maintenance_result.status in ['deferred', 'quarantined'] }}"
    gpu_config_reboot_external: "{{ _maintenance_result.slurm_reboots }}"
  when: _maintenance_goes_on is undefined and _maintenance_result.slurm_reboots is defined
