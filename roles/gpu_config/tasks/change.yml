---
- name: Apply the policy with its disruptive part
  gpufleet.nvidia._gpu_policy: &policy
    policy: "{{ gpu_config_policy }}"
    power_limit: "{{ gpufleet_power_limit | default(omit) }}"
    persist: "{{ gpu_config_persist | bool }}"
    library_path: "{{ gpu_config_library_path | default(omit, true) }}"
    reboot_ok: "{{ _gpu_config_reboot_ok | bool and not gpu_config_reboot_external | bool }}"
  register: _gpu_config_second
  when: _gpu_config_first.waits

- name: Take up the latest result
  ansible.builtin.set_fact:
    _gpu_config_latest: "{{ _gpu_config_second if _gpu_config_first.waits else _gpu_config_first }}"

- name: Keep the policy across reboots
  ansible.builtin.include_tasks: persist.yml
  vars:
    _gpu_config_applied: "{{ _gpu_config_latest }}"
  when: gpu_config_persist | bool and _gpu_config_first.waits

- name: Reboot
  ansible.builtin.reboot:
    msg: Rebooting to apply pending GPU modes
    reboot_timeout: "{{ gpu_config_reboot_timeout }}"
  when: _gpu_config_latest.reboot

- name: Verify the policy after the reboot
  gpufleet.nvidia._gpu_policy:
    <<: *policy
    rebooted: true
    wait: "{{ [gpu_config_driver_wait | int, 600 if _gpu_config_operator_driver | bool else 0] | max }}"
  when: _gpu_config_latest.reboot

- name: Note the result
  ansible.builtin.set_fact:
    gpu_config_result:
      changes: "{{ _gpu_config_latest.changes }}"
      reboot_required: "{{ _gpu_config_latest.reboot_required and not _gpu_config_latest.reboot }}"
      deferred: false
      rebooted: "{{ _gpu_config_latest.reboot }}"

- name: Run the site's tasks after the change
  ansible.builtin.include_tasks: "{{ gpu_config_after_disruption }}"
  when: gpu_config_after_disruption is truthy

- name: Put the node back into service
  ansible.builtin.include_role:
    name: "{{ _gpu_config_drainers[gpu_config_drain] }}"
    tasks_from: resume
  when: gpu_config_drain is truthy

- name: Close the disruptive change
  gpufleet.nvidia._gpu_policy:
    step: finish
  when: _gpu_config_gate == 'hooks'
